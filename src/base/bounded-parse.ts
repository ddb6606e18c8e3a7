import { z } from 'zod';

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
