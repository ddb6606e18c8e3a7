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
export interface ProblemDocument {
  type: string;
  title: string;
  status: number;
  detail: string;
  code: ProblemCode;
  /** With `missing-shards`: their hashes. */
  missing?: string[];
}

/** A refusal that the caller can act on. Its message is shown to them. */
export class Problem extends Error {
  readonly code: ProblemCode;
  readonly missing: string[] | undefined;

  constructor(code: ProblemCode, detail: string, missing?: string[]) {
    super(detail);
    this.code = code;
    this.missing = missing;
  }

  static from({ code, detail, missing }: ProblemDocument): Problem {
    return new Problem(code, detail, missing);
  }

  get document(): ProblemDocument {
    const { code, message, missing } = this;
    const [status, title] = KINDS[code];
    return { type: `urn:kubedoh:problem:${code}`, title, status, detail: message, code, ...(missing && { missing }) };
  }
}

export function isProblem(error: unknown, ...codes: ProblemCode[]): error is Problem {
  return error instanceof Problem && codes.includes(error.code);
}
