import { Composer, type CST, Lexer, LineCounter, Parser } from 'yaml';
import { MAX_NESTING, scanBrackets } from './bounded-input.ts';
import { Failure, messageOf } from './errors.ts';

/** The YAML parser needs about 100 times a text's size in memory. */
const MAX_YAML_BYTES = 32 * 1024 * 1024;
/** The parser counts each use of an alias times the aliases within it, so a bomb passes this at once and honest files never. */
const MAX_ALIAS_COUNT = 10_000;

const TOO_DEEP = `nests more than ${MAX_NESTING} levels deep`;

/** The text begins with whole JSON documents, and goes on with something else. */
export class TextAfterJson extends Failure {}

/** Passes a text that is good JSON as far as it goes, and throws the parser's error for any other. */
function requireStartOfJson(text: string): void {
  try {
    JSON.parse(text);
  } catch (error) {
    const message = messageOf(error);
    const ranOut = message.startsWith('Unexpected end') || message.includes(`at position ${text.length} `);
    if (!ranOut) throw error;
  }
}

/** Gives the text of the object or array that a text begins with. */
function firstJsonValue(text: string): string {
  let end = text.length;
  let openBrackets = 0;
  const stopped = scanBrackets(text, (depth, at) => {
    openBrackets = depth;
    end = at + 1;
    return depth === 0 || depth > MAX_NESTING;
  });
  const value = stopped ? text.slice(0, end) : text;
  if (openBrackets === 0) return value;
  // The count of brackets means nothing in YAML, which has other kinds of strings.
  requireStartOfJson(value);
  throw new Failure(stopped ? TOO_DEEP : 'is cut off: its JSON ends before its brackets close');
}

/** Reads one value, or several one after another, as commands write them when their output is joined. */
function jsonDocuments(text: string): unknown[] {
  const documents: unknown[] = [];
  let rest = text.trimStart();
  while (/^[[{]/.test(rest)) {
    const value = firstJsonValue(rest);
    documents.push(JSON.parse(value));
    rest = rest.slice(value.length).trimStart();
  }
  if (rest === '') return documents;
  if (/^(#|---|\.\.\.)/.test(rest)) throw new SyntaxError('it goes on as YAML');
  const line = text.slice(0, -rest.length).split('\n').length;
  throw new TextAfterJson(`has other text after its JSON, from line ${line}`);
}

function checkDepth(value: unknown, depth = 0): void {
  if (typeof value !== 'object' || value === null) return;
  if (depth > MAX_NESTING) throw new Failure(TOO_DEEP);
  for (const inner of Object.values(value)) checkDepth(inner, depth + 1);
}

/** Runs the parser a step at a time, to stop it before a text of nothing but opening brackets fills the memory. */
function* yamlTokens(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // The stack holds the document and the current scalar too. `checkDepth` applies the exact limit.
    if (parser.stack.length > 2 * MAX_NESTING) throw new Failure(TOO_DEEP);
  }
  yield* parser.end();
}

function yamlDocuments(text: string): unknown[] {
  if (text.length > MAX_YAML_BYTES) {
    throw new Failure(`is over the limit of ${MAX_YAML_BYTES} bytes for YAML: use JSON`);
  }
  const withoutLoneReturns = text.replace(/\r(?!\n)/g, '\n');
  const lines = new LineCounter();
  const documents = new Composer({ merge: true, logLevel: 'silent' }).compose(yamlTokens(withoutLoneReturns, lines));
  return Array.from(documents, (document) => {
    const [error] = document.errors;
    if (error) {
      const { line, col } = lines.linePos(error.pos[0]);
      throw new Failure(`is not valid JSON or YAML: ${error.message.split('\n')[0]} at line ${line}, column ${col}`);
    }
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
    if (error instanceof TextAfterJson) throw new TextAfterJson(`${file} ${error.message}`);
    if (error instanceof Failure) throw new Failure(`${file} ${error.message}`);
    if (/alias count/i.test(messageOf(error))) {
      throw new Failure(`${file} expands too many YAML aliases: write the values out`);
    }
    throw new Failure(`${file} is not valid JSON or YAML: ${messageOf(error)}`);
  }
}

/** Whether a value from a document is a map, rather than a list or a scalar. */
export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
