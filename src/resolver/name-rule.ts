import type { Fields } from '../fleet/names.ts';
import type { Lookup, Visit } from './context.ts';
import type { Entry } from './entry.ts';

/**
 * One family of names. A rule is asked about every name that fits one of its shapes, which includes their parents.
 *
 * @example
 * const QUEUE_NAMES: NameRule<'queue'> = {
 *   shapes: ['<queue>.queue.<fleet domain>'],
 *   async answer(visit, { queue, isTooDeep }) {
 *     visit.rule = 'queue';
 *     if (queue === undefined) return PARENT;
 *     if (isTooDeep) return NO_SUCH_SHAPE;
 *     const rows = await visit.context.rowReader.fleet(QUEUES, queue);
 *     if (rows.length === 0) return absent(`there is no queue ${queue}`);
 *     return { kind: 'records', ttl: 5, addresses: rows.map(({ address }) => address) };
 *   },
 * };
 */
export interface NameRule<Field extends string = never> {
  /** `SHAPES` in `fleet/names.ts` says how these are written. */
  shapes: readonly string[];
  /** Says which namespace a name lies in. A rule needs this only if its `<namespace>` label is not always one. */
  namespaceOf?(visit: Visit, fields: Fields<Field>): string | undefined;
  /** Says what the name is, or gives nothing to leave the name to the rules that follow. */
  answer(visit: Visit, fields: Fields<Field>, lookup: Lookup): Entry | undefined | Promise<Entry | undefined>;
}
