import type { z } from 'zod';
import { MAX_NESTING, nestsTooDeeply } from '../base/bounded-input.ts';
import { boundedParse, describeIssues } from '../base/validation.ts';

const KINDS = {
  invalid: [400, 'The request is not valid'],
  unauthorized: [401, 'A valid token is needed'],
  forbidden: [403, 'The token may not do this'],
  'not-found': [404, 'Not found'],
  'method-not-allowed': [405, 'Method not allowed'],
  conflict: [409, 'Another push came first'],
  'missing-shards': [409, 'Shards are missing'],
  'other-cluster': [409, 'The id belongs to another cluster'],
  'lease-held': [409, 'Another watcher holds the lease'],
  held: [409, 'The push is held'],
  narrower: [409, 'The export is narrower than the watcher'],
  'not-reserved': [409, 'The name is not reserved'],
  'not-empty': [409, 'The fleet has clusters already'],
  'too-large': [413, 'Over a limit'],
  'unsupported-type': [415, 'Unsupported media type'],
  internal: [500, 'Internal error'],
  unavailable: [503, 'Not available just now'],
  'not-set-up': [503, 'The Worker is not set up'],
} as const;

export type ProblemCode = keyof typeof KINDS;

/** RFC 9457, with `code` for programs to switch on. */
export interface ProblemDocument extends ProblemDetails {
  type: string;
  title: string;
  status: number;
  detail: string;
  code: ProblemCode;
}

/** What a program needs to know of some refusals, beyond their code. */
export interface ProblemDetails {
  /** With `missing-shards`, these are their hashes. */
  missing?: string[];
  /** With `held`, this is the cluster's head if the rest of the push has taken effect. */
  head?: { revision: number; manifest: string };
  /** With `not-found`, this is set if the home cluster that the request names does not exist. */
  isUnknownHome?: true;
}

/** A refusal that the caller can act on. Its message is shown to them. */
export class Problem extends Error {
  readonly code: ProblemCode;
  readonly details: ProblemDetails;

  constructor(code: ProblemCode, detail: string, details: ProblemDetails = {}) {
    super(detail);
    this.code = code;
    this.details = details;
  }

  static from({ type, title, status, code, detail, ...details }: ProblemDocument): Problem {
    return new Problem(code, detail, details);
  }

  get document(): ProblemDocument {
    const { code, message, details } = this;
    const [status, title] = KINDS[code];
    return { type: `urn:kubedoh:problem:${code}`, title, status, detail: message, code, ...details };
  }
}

export function isProblem(error: unknown, ...codes: ProblemCode[]): error is Problem {
  return error instanceof Problem && codes.includes(error.code);
}

/** Parses JSON from a request. `what` names it in the refusal. */
export function parseRequestJson(text: string, what: string): unknown {
  if (nestsTooDeeply(text)) throw new Problem('invalid', `${what} nests more than ${MAX_NESTING} levels deep`);
  try {
    return JSON.parse(text);
  } catch {
    throw new Problem('invalid', `${what} is not JSON`);
  }
}

/** Checks a part of a request. A refusal gives the path of each bad field, starting from `root`. */
export function validRequest<Value>(schema: z.ZodType<Value>, value: unknown, root = ''): Value {
  const result = boundedParse(schema, value);
  if (!result.success) throw new Problem('invalid', describeIssues(result.error, { schema, root }));
  return result.data;
}
