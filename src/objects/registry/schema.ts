import { dayOf } from "../../core/cycle.ts";
import { recordOf } from "../../core/measures.ts";
import { type Database, Sql, sql } from "../database.ts";
import { indexOrg } from "./org-index.ts";
import { callersWhere, FIGURE_COLUMNS, MARK_SPLIT } from "./usage-tables.ts";

/** Each table as it first was. docs/storage.md says what each is for. */
const TABLES = sql`
  CREATE TABLE IF NOT EXISTS keys (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, org TEXT, name TEXT NOT NULL, search TEXT NOT NULL
  );
  CREATE INDEX IF NOT EXISTS keys_by_org ON keys (org);
  CREATE TABLE IF NOT EXISTS orgs (search TEXT, org TEXT, PRIMARY KEY (search, org)) WITHOUT ROWID;
  CREATE UNIQUE INDEX IF NOT EXISTS orgs_by_name ON orgs (org);
  CREATE TABLE IF NOT EXISTS leads (
    scope TEXT, id TEXT, state TEXT, from_ms INTEGER NOT NULL, until_ms INTEGER NOT NULL, PRIMARY KEY (scope, id, state)
  ) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS leads_by_state ON leads (scope, state, from_ms, until_ms);
  CREATE INDEX IF NOT EXISTS leads_by_end ON leads (until_ms);
  CREATE TABLE IF NOT EXISTS audit (
    seq INTEGER PRIMARY KEY, at_ms INTEGER NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL, subject TEXT NOT NULL,
    details TEXT NOT NULL
  );
  CREATE TABLE IF NOT EXISTS observed (
    day INTEGER, key_id TEXT, limit_name TEXT, org TEXT NOT NULL, count INTEGER NOT NULL, peak INTEGER NOT NULL,
    peak_burst INTEGER NOT NULL, last_at_ms INTEGER NOT NULL, PRIMARY KEY (day, key_id, limit_name)
  ) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS passed_over (
    origin TEXT PRIMARY KEY, cause TEXT NOT NULL, since_ms INTEGER NOT NULL, last_at_ms INTEGER NOT NULL,
    for_everyone_at_ms INTEGER NOT NULL
  ) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS unpriced (
    org TEXT, model TEXT, provider TEXT, refusals INTEGER NOT NULL, last_at_ms INTEGER NOT NULL, day INTEGER NOT NULL,
    PRIMARY KEY (org, model, provider)
  ) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS handles (handle TEXT PRIMARY KEY, id TEXT NOT NULL, day INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS admins (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL, digest TEXT NOT NULL UNIQUE,
    created_at_ms INTEGER NOT NULL
  );
  CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, admin_id TEXT, expires_at_ms INTEGER NOT NULL, draft TEXT);
  CREATE TABLE IF NOT EXISTS settings (
    id INTEGER PRIMARY KEY, revision INTEGER NOT NULL, changes TEXT NOT NULL, is_sent INTEGER NOT NULL
  );
  CREATE TABLE IF NOT EXISTS settings_edits (id INTEGER PRIMARY KEY, edit TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS issues (seq INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, id TEXT, customer TEXT, place INTEGER);

  CREATE TABLE IF NOT EXISTS usage_inbox (
    org TEXT, key_id TEXT, day INTEGER, sent_at_ms INTEGER NOT NULL, usage TEXT NOT NULL, PRIMARY KEY (org, key_id, day)
  ) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS usage_days (
    org TEXT, key_id TEXT, day INTEGER, scope TEXT NOT NULL, sent_at_ms INTEGER NOT NULL, usage TEXT NOT NULL,
    PRIMARY KEY (org, key_id, day)
  ) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS usage_days_by_day ON usage_days (scope, day);
  CREATE TABLE IF NOT EXISTS usage_months (
    org TEXT, key_id TEXT, month INTEGER, scope TEXT NOT NULL, PRIMARY KEY (org, key_id, month)
  ) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS usage_months_by_name ON usage_months (scope, month, org, key_id);
  CREATE INDEX IF NOT EXISTS usage_months_by_key ON usage_months (key_id);
  CREATE TABLE IF NOT EXISTS usage_horizon (id INTEGER PRIMARY KEY, day INTEGER NOT NULL);
  CREATE TABLE IF NOT EXISTS usage_backlog (key_id TEXT PRIMARY KEY, attempts INTEGER NOT NULL) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS usage_backlog_by_attempts ON usage_backlog (attempts);
  CREATE TABLE IF NOT EXISTS org_backlog (org TEXT PRIMARY KEY, attempts INTEGER NOT NULL) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS org_backlog_by_attempts ON org_backlog (attempts);

  CREATE TABLE IF NOT EXISTS erasures (org TEXT PRIMARY KEY, actor TEXT NOT NULL, reply_keep_ms INTEGER NOT NULL);
  CREATE TABLE IF NOT EXISTS erasure_keys (
    org TEXT, key_id TEXT, state TEXT NOT NULL DEFAULT 'waiting', attempts INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (org, key_id)
  ) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS erasure_keys_by_state ON erasure_keys (org, state, attempts);
  CREATE TABLE IF NOT EXISTS closed_orgs (
    digest TEXT PRIMARY KEY, reply_keep_ms INTEGER NOT NULL, until_ms INTEGER NOT NULL, ended_keys INTEGER
  );
  CREATE TABLE IF NOT EXISTS erased_keys (id TEXT PRIMARY KEY) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS restoration (sha256 TEXT NOT NULL, done INTEGER NOT NULL);
  CREATE TABLE IF NOT EXISTS erasure_count (id INTEGER PRIMARY KEY, begun INTEGER NOT NULL);`;

const COUNT = "INTEGER NOT NULL DEFAULT 0";
const FIGURES = FIGURE_COLUMNS.map(({ text }) => text);

const LATER_COLUMNS = {
  keys: { revision: COUNT, self_made_at_ms: "INTEGER" },
  orgs: { used_day: COUNT, is_idle: COUNT, is_new: COUNT },
  audit: { changes: "TEXT NOT NULL DEFAULT '{}'", customer: "TEXT", place: "INTEGER" },
  admins: { org: "TEXT NOT NULL DEFAULT ''" },
  usage_days: recordOf(FIGURES, () => COUNT),
  usage_months: recordOf(["dropped_days", "is_split", ...FIGURES], () => COUNT),
  erasure_keys: { is_barred: COUNT },
  restoration: { busy_until_ms: COUNT },
};

const LATER_INDEXES = [
  "orgs_by_day ON orgs (is_idle, used_day)",
  "orgs_listed ON orgs (is_idle, search, org)",
  "audit_by_customer ON audit (customer)",
  "issues_by_customer ON issues (customer)",
  "admins_by_org ON admins (org)",
  "usage_months_split ON usage_months (month) WHERE is_split",
  ...FIGURES.map((column) => `usage_months_by_${column} ON usage_months (scope, month, ${column}, org, key_id)`),
];

/** Adds whatever is missing, and fills it from what an earlier release stored. */
export function migrate(db: Database): void {
  const [hadOrgs, wereOrgsDated] = [db.hasTable("orgs"), db.hasColumn("orgs", "used_day")];
  const [wasCurrent, wasSplit] = [db.hasColumn("keys", "revision"), db.hasColumn("usage_months", "is_split")];
  db.exec`${TABLES}`;
  for (const [table, columns] of Object.entries(LATER_COLUMNS)) db.addColumns(table, columns);
  for (const index of LATER_INDEXES) db.exec`CREATE INDEX IF NOT EXISTS ${new Sql(index)}`;

  if (!wasSplit) db.exec`${MARK_SPLIT}`;
  if (!hadOrgs) {
    const named = db.column<string | null>`SELECT org FROM keys
      UNION SELECT subject FROM audit WHERE action GLOB 'org.*'
      UNION SELECT org FROM observed UNION SELECT org FROM usage_months UNION SELECT org FROM usage_inbox`;
    for (const org of named) indexOrg(db, org);
  }
  if (!wereOrgsDated)
    db.exec`UPDATE orgs SET used_day = coalesce((SELECT max(day) FROM (SELECT day FROM usage_inbox WHERE org = orgs.org
      UNION ALL SELECT max(day) FROM usage_days WHERE org = orgs.org AND key_id = '')), ${dayOf(Date.now())})`;
  if (!wasCurrent)
    db.exec`INSERT OR IGNORE INTO usage_backlog SELECT id, 0 FROM (${callersWhere(sql`TRUE`)});
      INSERT OR IGNORE INTO org_backlog SELECT org, 0 FROM orgs`;
  // Release 0.2 kept these two columns in tables of their own.
  if (db.hasTable("audit_changes"))
    db.exec`UPDATE audit SET changes = side.changes FROM audit_changes side WHERE side.seq = audit.seq;
      DROP TABLE audit_changes`;
  if (db.hasTable("key_revisions"))
    db.exec`UPDATE keys SET revision = side.revision FROM key_revisions side WHERE side.id = keys.id;
      DROP TABLE key_revisions`;
}
