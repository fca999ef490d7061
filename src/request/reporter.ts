import QuickLRU from "quick-lru";
import { type BucketState, take } from "../core/bucket.ts";
import type { RouteTable } from "../policy/route-table.ts";
import { allRoutes, type Routes } from "../policy/routes.ts";
import type { Links } from "../rpc/links.ts";
import { type LogLine, log } from "../wire/log.ts";
import { Tallies } from "./tallies.ts";

/** How many lines one caller may cause for one reason, before they are sampled. */
const LOG_LIMIT = { burst: 20, perMinute: 60 };
const SAMPLED_SUBJECTS = 2000;

interface Sampler {
  bucket: BucketState | undefined;
  skipped: number;
}

/** What the journals of one isolate share, so that a flood fills neither the log nor an object. */
export class Reporter {
  readonly tallies: Tallies;
  /** Data points name these, and never a path, of which there is no end. */
  readonly routes: RouteTable<true>;
  readonly #samplers = new QuickLRU<string, Sampler>({ maxSize: SAMPLED_SUBJECTS });

  constructor(links: Links, routes: Routes) {
    this.routes = allRoutes(routes);
    this.tallies = new Tallies(links);
  }

  /** Logs a line unless `subject` has had too many, and then says in its next how many were skipped. */
  log(level: "info" | "error", subject: string, makeLine: () => LogLine): void {
    const sampler = this.#samplers.get(subject) ?? { bucket: undefined, skipped: 0 };
    if (!sampler.bucket) this.#samplers.set(subject, sampler);
    const { admitted, bucket } = take(sampler.bucket, LOG_LIMIT, 1, Date.now());
    sampler.bucket = bucket;
    if (admitted) log(level, { ...makeLine(), skipped: sampler.skipped || undefined });
    sampler.skipped = admitted ? 0 : sampler.skipped + 1;
  }
}
