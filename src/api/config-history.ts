import { z } from 'zod';

export const configRevision = z.object({
  revision: z.int(),
  time: z.iso.datetime().nullable().describe('This is null for a config that the Registry started with.'),
  actor: z.string().nullable().describe('The name and id of the token that made the change.'),
  fields: z.array(z.string()).describe('The fields that differ from the revision before.'),
  restores: z.int().nullable().describe('For a rollback, the revision that it brought back.'),
});

export const appliedConfig = z.object({
  changed: z.boolean(),
  revision: z.int().describe('The revision that is live now.'),
});

export const rollbackRequest = z.strictObject({
  revision: z.int().min(1).optional().describe('By default, the one before the live one.'),
});

/** A revision as it is written in a URL or on the command line. */
export const revisionText = z
  .string()
  .regex(/^[1-9]\d{0,14}$/, 'must be a number from kubedoh config history')
  .transform(Number);

export type ConfigRevision = z.output<typeof configRevision>;
export type AppliedConfig = z.output<typeof appliedConfig>;
export type RollbackRequest = z.output<typeof rollbackRequest>;
