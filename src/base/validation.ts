// Checks data against a schema within bounded time, and says in plain lines what is wrong with it.

import { z } from 'zod';
import { nearest } from './matching.ts';

/** Data with no more values than this is checked in one go. A shard of the usual size has fewer. */
const MAX_VALUES_AT_ONCE = 8192;

type Schema = z.core.$ZodType;
type Issue = z.core.$ZodIssue;

/**
 * Does what `schema.safeParse` does, but reports only the first bad part of large data. Zod itself collects an issue for
 * every bad item, so a long list of them costs seconds and then overflows the stack.
 */
export function boundedParse<Value>(schema: z.ZodType<Value>, data: unknown): z.ZodSafeParseResult<Value> {
  const issues = isLarge(data) ? firstIssues(schema, data) : [];
  if (issues.length === 0) return schema.safeParse(data);
  return { success: false, error: new z.ZodError(issues) as z.ZodError<Value> };
}

function isLarge(data: unknown): boolean {
  const values = [data];
  for (const value of values) {
    if (typeof value !== 'object' || value === null) continue;
    const inner: unknown[] = Array.isArray(value) ? value : Object.values(value);
    if (values.length + inner.length > MAX_VALUES_AT_ONCE) return true;
    values.push(...inner);
  }
  return false;
}

function firstIssues(schema: Schema, data: unknown): Issue[] {
  if (!isLarge(data)) return z.safeParse(schema, data).error?.issues ?? [];
  if (schema instanceof z.ZodPipe) return firstIssues(schema.in, data);
  if (schema instanceof z.ZodUnion) {
    const ofEachOption = schema.options.map((option) => firstIssues(option, data));
    return ofEachOption.toSorted((a, b) => a.length - b.length)[0] ?? [];
  }
  // Wrappers such as `optional` and `default` keep their schema under this name.
  const { def } = schema._zod;
  if ('innerType' in def) return firstIssues(def.innerType as Schema, data);
  return firstIssuesOfParts(schema, data as Record<PropertyKey, unknown>);
}

function firstIssuesOfParts(schema: Schema, data: Record<PropertyKey, unknown>): Issue[] {
  const isList = schema instanceof z.ZodArray || schema instanceof z.ZodTuple;
  const hasFields = schema instanceof z.ZodObject || schema instanceof z.ZodRecord;
  // Any other schema takes or refuses the data without looking into it.
  if (Array.isArray(data) ? !isList : !hasFields) return z.safeParse(schema, data).error?.issues ?? [];

  for (const key of Array.isArray(data) ? data.keys() : Object.keys(data)) {
    const partSchema = schemaOfPart(schema, key);
    const issues = schema instanceof z.ZodRecord ? firstIssues(schema.keyType, key) : [];
    if (partSchema) issues.push(...firstIssues(partSchema, data[key]));
    if (issues.length > 0) return issues.map((issue) => ({ ...issue, path: [key, ...issue.path] }));
  }
  return [];
}

function schemaOfPart(schema: Schema, key: string | number): Schema | null | undefined {
  if (schema instanceof z.ZodArray) return schema.element;
  if (schema instanceof z.ZodTuple) return schema.def.items[Number(key)] ?? schema.def.rest;
  if (schema instanceof z.ZodRecord) return schema.valueType;
  if (!(schema instanceof z.ZodObject)) return undefined;
  if (Object.hasOwn(schema.shape, key)) return schema.shape[key];
  // A strict object reports all of its unknown fields as one issue, which names the nearest known ones.
  return schema.def.catchall instanceof z.ZodNever ? undefined : schema.def.catchall;
}

const MAX_ISSUES_SHOWN = 8;
const LETTERS_PER_TYPO = 3;

function pathText(path: readonly PropertyKey[], root = ''): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step).slice(0, 80)}`));
  return (root + steps.join('')).replace(/^\./, '');
}

function fieldsAt(schema: unknown, path: readonly PropertyKey[]): string[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) return fieldsAt(schema.unwrap(), path);
  if (schema instanceof z.ZodArray) return fieldsAt(schema.element, path.slice(1));
  if (!(schema instanceof z.ZodObject)) return [];
  return path.length === 0 ? Object.keys(schema.shape) : fieldsAt(schema.shape[String(path[0])], path.slice(1));
}

/** Finds the field that a word is a typo of, or is a part of, as `freshness` is of `freshnessSeconds`. */
function fieldNear(word: string, fields: string[]): string | undefined {
  const [mistyped] = nearest(word, fields, Math.floor(word.length / LETTERS_PER_TYPO));
  if (mistyped || word.length < LETTERS_PER_TYPO) return mistyped;
  const holdingIt = fields.filter((field) => field.toLowerCase().includes(word.toLowerCase()));
  return holdingIt.length === 1 ? holdingIt[0] : undefined;
}

/** Of a union's alternatives, the one with the fewest complaints is the one that was meant. */
function unwrapped(issue: Issue): Issue[] {
  if (issue.code !== 'invalid_union') return [issue];
  const [closest = []] = issue.errors.toSorted((a, b) => a.length - b.length);
  if (closest.length === 0) return [issue];
  return closest.flatMap((inner) => unwrapped({ ...inner, path: [...issue.path, ...inner.path] }));
}

interface IssueOptions {
  /** Lets an unknown field be answered with a known one that is near it. */
  schema?: z.ZodType;
  root?: string;
}

function linesOf(issue: Issue, { schema, root }: IssueOptions): string[] {
  if (issue.code !== 'unrecognized_keys') {
    const field = pathText(issue.path, root);
    const message = issue.message.replace(/^Invalid input: /, '');
    return [field ? `${field}: ${message}` : message];
  }
  return issue.keys.slice(0, MAX_ISSUES_SHOWN).map((key) => {
    const suggestion = fieldNear(key, fieldsAt(schema, issue.path));
    const hint = suggestion ? `; did you mean ${suggestion}?` : '';
    return `${pathText([...issue.path, key], root)}: unknown field${hint}`;
  });
}

/** Says what is wrong with a value, a line for each field. It repeats no value, since that may be a secret. */
export function describeIssues(error: z.ZodError, options: IssueOptions = {}): string {
  const issues = error.issues.slice(0, MAX_ISSUES_SHOWN).flatMap(unwrapped);
  const lines = issues.flatMap((issue) => linesOf(issue, options));
  const shown = lines.slice(0, MAX_ISSUES_SHOWN);
  if (error.issues.length > MAX_ISSUES_SHOWN || lines.length > MAX_ISSUES_SHOWN) shown.push('and more');
  return shown.join('\n');
}
