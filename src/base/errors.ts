/** An error whose message is all that the user needs: it is printed with no stack trace. */
export class Failure extends Error {}

/** Wrong usage or config: exit status 2. */
export class UsageError extends Failure {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
