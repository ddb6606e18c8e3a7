import { isProblem } from '../api/problem.ts';
import type { Log } from '../node/log.ts';
import type { Snapshot } from './model.ts';
import type { Pushed, Pusher } from './push.ts';
import type { Source } from './sources.ts';

const MAX_RACES = 5;

/** Lists and pushes. If another exporter commits meanwhile, its listing may be the later one, so this starts again. */
export async function exportOnce(
  source: Source,
  pusher: Pusher,
  log: Log,
): Promise<{ snapshot: Snapshot; pushed: Pushed }> {
  for (let races = 1; ; races++) {
    const base = await pusher.head();
    const snapshot = await source(base);
    try {
      return { snapshot, pushed: await pusher.push(snapshot, base) };
    } catch (error) {
      if (!isProblem(error, 'conflict') || races === MAX_RACES) throw error;
      log.info('another push came first: starting again');
    }
  }
}
