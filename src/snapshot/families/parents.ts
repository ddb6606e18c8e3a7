import { z } from 'zod';
import type { FleetFamily } from './family.ts';

/**
 * Marks the shared names that have names below them, so that those answer NODATA and not NXDOMAIN.
 * The keys are `app`, `svc/<namespace>`, `lb/<namespace>` and `import/<namespace>`, and a row holds nothing.
 */
export const PARENTS: FleetFamily<Record<never, never>> = {
  name: 'parents',
  key: z.string().regex(/^(app|(svc|lb|import)\/[-a-z0-9]{1,63})$/),
  rows: z.array(z.strictObject({})),
  merge: ({ cluster, pushed }) => (pushed.length > 0 ? [{ cluster }] : []),
};
