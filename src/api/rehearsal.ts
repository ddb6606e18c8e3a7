// The contract of `--dry-run`, which tells what a drain or a removal would do to the answers.

import { z } from 'zod';
import { nameText } from './names.ts';

export const rehearsalQuery = z
  .object({
    action: z.enum(['drain', 'remove']),
    name: nameText.optional().describe('Drain only this name.'),
    after: z
      .string()
      .regex(/^\d-\d{1,10}-\d{1,6}$/, 'must be the next of an earlier page')
      .optional(),
  })
  .refine(({ action, name }) => action === 'drain' || !name, { path: ['name'], error: 'only a drain takes a name' });

const destination = z.object({
  clusters: z.array(z.string()).describe('Those that may answer. With weights, each answer has one of them.'),
  addresses: z.array(z.string()).describe('A long list is cut short.'),
  isFailingOpen: z.boolean(),
});

const move = z.object({
  homes: z.array(z.string().nullable()).describe('The home clusters of these clients. Null stands for having none.'),
  from: destination,
  to: destination,
});

const rehearsedName = z.object({
  name: z.string(),
  isStranded: z.boolean().describe('Set if some clients would be left with no healthy cluster.'),
  moves: z.array(move),
  readyEndpoints: z
    .object({ now: z.int(), left: z.int() })
    .nullable()
    .describe('Those in its healthy clusters. It is null if no Service stands behind the name.'),
});

export const rehearsalPage = z.object({
  names: z.array(rehearsedName).describe('Those whose answers would change, and those that would be stranded.'),
  next: z.string().nullable().describe('Pass this as `after` for the next page.'),
});

export type RehearsalQuery = z.output<typeof rehearsalQuery>;
export type RehearsedAnswer = z.output<typeof destination>;
export type Move = z.output<typeof move>;
export type RehearsedName = z.output<typeof rehearsedName>;
export type RehearsalPage = z.output<typeof rehearsalPage>;
