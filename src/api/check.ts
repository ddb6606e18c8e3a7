import { z } from 'zod';

// What `kubedoh check` asks the Worker, because only the Worker can see it.

export const checkFacts = z.object({
  time: z.iso.datetime().describe("The Worker's clock."),
  selfHosted: z.boolean(),
  domain: z.string().nullable().describe('What `deploy --domain` was last given.'),
  kvWritesPerDay: z.int().describe('The budget that applies.'),
  registryRowsPerDay: z.int().describe('The budget that applies, or 0 for no limit.'),
  upstreams: z.int().describe('How many there are.'),
  identities: z.array(z.string()).describe('The cluster of each identity, in order.'),
  registry: z
    .object({
      roundTripMs: z.number(),
      checkpointLagSeconds: z.number(),
      kvWritesToday: z.int(),
      rowsWrittenToday: z.int(),
    })
    .nullable()
    .describe('This is null if the Registry does not answer.'),
});

export const probeParams = z.object({ index: z.coerce.number().int().min(0) });

export const probeResult = z.object({ ok: z.boolean(), detail: z.string() });

export const trialUpload = z.strictObject({ text: z.string() });

export const trialReceipt = z.object({ hash: z.string() });

export type CheckFacts = z.output<typeof checkFacts>;
export type ProbeResult = z.output<typeof probeResult>;
export type TrialReceipt = z.output<typeof trialReceipt>;
