import { type Child, createContext, type FC, useContext } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { randomHex, sha256Hex } from "../../wire/digest.ts";
import type { Problem } from "../../wire/problem.ts";
import { Form, type Values } from "../form.ts";
import { ISSUE_MARK, useRequest } from "../page-request.ts";
import { Notice, Notices, type Parent } from "./blocks.tsx";

/** The form whose values and faults the fields within it show. */
export const FormScope = createContext(new Form());

export const useForm = (): Form => useContext(FormScope);

const WARNINGS_SHOWN = "warningsShown";

export interface PostFormProps {
  readonly form?: Form;
  readonly warnings?: readonly string[];
  readonly issuesSecret?: boolean;
  readonly action?: string;
  readonly hasFile?: boolean;
}

export const PostForm: Parent<PostFormProps> = (props) => {
  const { form = new Form(), warnings = [], issuesSecret, action, hasFile, children } = props;
  const { problem } = form;
  const unseen = {
    formSecret: useRequest().visitor.session.formSecret,
    // A secret is shown in the answer to the POST, which a reload sends again. After a refusal, sending is a new choice.
    [ISSUE_MARK]: issuesSecret ? (!problem && form.text(ISSUE_MARK)) || randomHex(16) : undefined,
    [WARNINGS_SHOWN]: warnings.map(markOf).join() || undefined,
  };
  return (
    <form method="post" action={action} enctype={hasFile ? "multipart/form-data" : undefined}>
      <Hidden values={{ ...unseen, ...form.originals }} />
      {problem && <Notice tone="bad">{problemText(problem)}</Notice>}
      {problem?.code === "already_issued" && <p>To issue another, send the form again.</p>}
      <Notices tone="warn" of={warnings} />
      <FormScope.Provider value={form}>{children}</FormScope.Provider>
    </form>
  );
};

/** A form says which warnings it showed, so sending it is the answer to those and to no later one. */
export function hasShown(sent: Form, warnings: readonly string[]): boolean {
  return warnings.every((warning) => sent.text(WARNINGS_SHOWN)?.includes(markOf(warning)));
}

/** A balance that is in use changes between the form and its sending, and that is no new warning. */
function markOf(warning: string): string {
  return sha256Hex(warning.replace(/[\d,.]/g, ""));
}

export function problemText({ code, detail, suggestedAction }: Problem): string {
  return code === "invalid_request"
    ? "Nothing was changed. Correct what is marked below."
    : `${detail} ${suggestedAction}`;
}

type FiltersProps = { form?: Form; submit: string; action?: string; besideSubmit?: Child };

/** A form that only asks, and whose values are the page's query. */
export const Filters: Parent<FiltersProps> = ({ form, submit, action, besideSubmit, children }) => (
  <search>
    <form class="filters" action={action}>
      <FormScope.Provider value={form ?? useRequest().query}>{children}</FormScope.Provider>
      <div class="actions">
        <SubmitButton label={submit} />
        {besideSubmit}
      </div>
    </form>
  </search>
);

export const Submit: Parent<{ label: string; isDangerous?: boolean }> = ({ label, isDangerous, children }) => (
  <div class="actions">
    <SubmitButton label={label} class={isDangerous ? "danger" : "primary"} />
    {children}
  </div>
);

/** One with a `name` says by that field that it was the one pressed. */
export const SubmitButton: FC<JSX.IntrinsicElements["button"] & { label: Child }> = ({ label, ...attributes }) => (
  <button type="submit" value={attributes.name && "on"} {...attributes}>
    {label}
  </button>
);

export const Hidden: FC<{ values: Values }> = ({ values }) => (
  <>
    {Object.entries(values).map(
      ([name, value]) => value !== undefined && <input type="hidden" name={name} value={value} />,
    )}
  </>
);

interface FieldProps {
  readonly name: string;
  readonly label: string;
  readonly hint?: string;
  /** Where a column's heading says it already. */
  readonly isLabelHidden?: boolean;
  readonly autofocus?: boolean;
}

interface InputProps extends FieldProps {
  readonly type?: "search" | "password" | "date" | "datetime-local" | "file";
  /** In place of `type="number"`, which refuses `1,000,000`. */
  readonly inputmode?: "numeric" | "decimal";
  readonly placeholder?: string;
  /** The id of its suggestions. */
  readonly list?: string;
  readonly required?: boolean;
  readonly readonly?: boolean;
}

export const Input: FC<InputProps> = (props) => {
  const { name, type = "text", inputmode, placeholder, list, required, readonly } = props;
  const attributes = { type, inputmode, placeholder, list, required, spellcheck: false };
  const memory =
    type === "password" ? { autocomplete: "current-password" } : { autocomplete: "off", value: useForm().values[name] };
  return (
    <Field {...props} control={(shared) => <input {...attributes} {...shared} {...memory} readonly={readonly} />} />
  );
};

/** The options are labels by their values. `unset` is the label of a first one that has no value. */
export const Select: FC<FieldProps & { options: Iterable<readonly [string, string]>; unset?: string }> = (props) => {
  const options = [...(props.unset ? [["", props.unset]] : []), ...props.options].map(([value, label]) => (
    <option value={value} selected={value === useForm().text(props.name)}>
      {label}
    </option>
  ));
  return <Field {...props} control={(shared) => <select {...shared}>{options}</select>} />;
};

export const TextArea: FC<FieldProps> = (props) => {
  const attributes = { rows: 10, spellcheck: false };
  const text = useForm().values[props.name];
  return <Field {...props} control={(shared) => <textarea {...{ ...shared, ...attributes }}>{text}</textarea>} />;
};

/** `of` tells a screen reader which of several boxes with one label this is. */
export const Checkbox: FC<FieldProps & { of?: string }> = ({ name, label, of }) => (
  <label class="check">
    <input type="checkbox" name={name} checked={useForm().text(name) !== undefined} />
    {label}
    {of && <span class="unseen"> for the {of}</span>}
  </label>
);

/** A control between its label and its note. It is given the attributes that tie it to those. */
const Field: FC<FieldProps & { control(attributes: object): Child }> = (props) => {
  const { name, label, hint, isLabelHidden, autofocus, control } = props;
  const form = useForm();
  const fault = form.fault(name);
  const note = fault ? `${label} ${fault}.` : hint;
  return (
    <div class="field">
      <label for={name} class={isLabelHidden ? "unseen" : undefined}>
        {label}
      </label>
      {control({
        id: name,
        name,
        // After a refusal, the browser puts the cursor in the first field that is wrong.
        autofocus: form.faults.length > 0 ? fault !== undefined : autofocus,
        "aria-invalid": fault && "true",
        "aria-describedby": note && `${name}-note`,
      })}
      {note && (
        <p id={`${name}-note`} class={fault ? "fault" : "muted"}>
          {note}
        </p>
      )}
    </div>
  );
};
