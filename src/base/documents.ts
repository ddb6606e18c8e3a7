import { parseAllDocuments } from 'yaml';
import { Failure, messageOf } from './errors.ts';
import { MAX_NESTING, scanBrackets } from './nesting.ts';

/** The YAML parser needs about 100 times a text's size in memory. */
export const MAX_YAML_BYTES = 32 * 1024 * 1024;
/** The parser counts each use of an alias times the aliases within it, so a bomb passes this at once and honest files never. */
const MAX_ALIAS_COUNT = 10_000;

/** This finds a long run of opening brackets or list dashes before the parser can recurse into it. */
const DEEP_YAML = new RegExp(`(?:[[{]\\s*|- ){${MAX_NESTING}}`);
const TOO_DEEP = `nests more than ${MAX_NESTING} levels deep`;

/** Reads one value, or several one after another, as commands write them when their output is joined. */
function jsonDocuments(text: string): unknown[] {
  const parts: string[] = [];
  let start = 0;
  const tooDeep = scanBrackets(text, (depth, at) => {
    if (depth === 0) {
      parts.push(text.slice(start, at + 1));
      start = at + 1;
    }
    return depth > MAX_NESTING;
  });
  if (tooDeep) throw new Failure(TOO_DEEP);
  const rest = text.slice(start).trim();
  if (/^[[{]/.test(rest)) throw new Failure('is cut off: its JSON ends before its brackets close');
  if (rest) parts.push(rest);
  return parts.map((part) => JSON.parse(part));
}

function checkDepth(value: unknown, depth = 0): void {
  if (typeof value !== 'object' || value === null) return;
  if (depth > MAX_NESTING) throw new Failure(TOO_DEEP);
  for (const inner of Object.values(value)) checkDepth(inner, depth + 1);
}

function yamlDocuments(text: string): unknown[] {
  if (text.length > MAX_YAML_BYTES) {
    throw new Failure(`is over the limit of ${MAX_YAML_BYTES} bytes for YAML: use JSON`);
  }
  if (DEEP_YAML.test(text)) throw new Failure(TOO_DEEP);
  const withoutLoneReturns = text.replace(/\r(?!\n)/g, '\n');
  return parseAllDocuments(withoutLoneReturns, { merge: true, logLevel: 'silent' }).map((document) => {
    const [error] = document.errors;
    if (error?.code === 'RESOURCE_EXHAUSTION') throw new Failure(TOO_DEEP);
    // Only the first line is shown, because the rest quotes the file, which may hold a secret.
    if (error) throw new Failure(`is not valid JSON or YAML: ${error.message.split('\n')[0]?.replace(/:$/, '')}`);
    const value: unknown = document.toJS({ maxAliasCount: MAX_ALIAS_COUNT });
    checkDepth(value);
    return value;
  });
}

function parse(text: string): unknown[] {
  try {
    if (/^\s*[[{]/.test(text)) return jsonDocuments(text);
  } catch (error) {
    // YAML may begin with a bracket too, and its parser gives the line of a mistake.
    if (!(error instanceof SyntaxError) || text.length > MAX_YAML_BYTES) throw error;
  }
  return yamlDocuments(text);
}

/** Reads the documents of a JSON or YAML file, leaving out the empty ones. Errors name the file. */
export function parseDocuments(text: string, file: string): unknown[] {
  try {
    return parse(text).filter((document) => document !== null);
  } catch (error) {
    if (error instanceof Failure) throw new Failure(`${file} ${error.message}`);
    if (/alias count/i.test(messageOf(error))) {
      throw new Failure(`${file} expands too many YAML aliases: write the values out`);
    }
    throw new Failure(`${file} is not valid JSON or YAML: ${messageOf(error)}`);
  }
}
