import { useEffect, useLayoutEffect, useReducer, useState } from 'preact/hooks';
import { messageOf } from '../base/errors.ts';
import { Refusal } from './api.ts';

function useRedraw(): () => void {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  return () => redraw();
}

/** Draws the component again whenever the window gets an event of this type. */
export function useRedrawOn(type: string): void {
  const redraw = useRedraw();
  useLayoutEffect(() => {
    addEventListener(type, redraw);
    return () => removeEventListener(type, redraw);
  }, [type]);
}

/** Draws the component again every second, for those that show an age. */
export function useRedrawEachSecond(): void {
  const redraw = useRedraw();
  useEffect(() => {
    const timer = setInterval(redraw, 1000);
    return () => clearInterval(timer);
  }, []);
}

/** Every refresh counts towards the Worker's daily requests, so it is no more frequent than this. */
export const REFRESH_MS = 10_000;
const REFRESH_NOW = 'kubedoh-refresh';

export interface Load<Data> {
  /** What was last loaded. There is none before the first answer, or after the Worker has refused. */
  data?: Data | undefined;
  /** When `data` was asked for, by the browser's clock. Only its distance from `Date.now()` means anything. */
  askedAt?: number | undefined;
  /** How long after `data` the next refresh is due. */
  refreshMs?: number | undefined;
  /** Why the latest attempt failed. */
  error?: string | undefined;
}

/** Makes everything on the page load again at once. */
export function refreshNow(): void {
  dispatchEvent(new Event(REFRESH_NOW));
}

/**
 * Loads data, and goes on refreshing it while the tab is visible. `key` lists everything that `load` depends on. Data
 * that was loaded for another key is never given. Draw the result with `<Loaded>`.
 *
 * @example
 * const cluster = useLoad([id], () => call('showCluster', { cluster: id }));
 */
export function useLoad<Data>(key: unknown[], load: () => Promise<Data>, refreshMs = REFRESH_MS): Load<Data> {
  return usePagedLoad(key, undefined, load, refreshMs);
}

/** Loads data that says itself which page it is. When `page` changes, the last page stays until the next has come. */
export function usePagedLoad<Data>(
  key: unknown[],
  page: string | undefined,
  load: () => Promise<Data>,
  refreshMs = REFRESH_MS,
): Load<Data> {
  const keyText = JSON.stringify(key);
  const [latest, setLatest] = useState<Load<Data> & { keyText: string }>();
  const current = latest?.keyText === keyText ? latest : {};

  useEffect(() => {
    let last: Load<Data> = current;
    let timer: number | undefined;
    let currentTurn = 0;

    async function attempt(): Promise<Load<Data>> {
      const askedAt = Date.now();
      try {
        return { data: await load(), askedAt, refreshMs };
      } catch (error) {
        // In an outage the last data is still of use, but a cluster that has been removed must go.
        const isGone = error instanceof Refusal && [403, 404].includes(error.status);
        return { ...(isGone ? {} : last), error: messageOf(error) };
      }
    }

    async function refresh(): Promise<void> {
      clearTimeout(timer);
      if (document.hidden) return;
      const turn = ++currentTurn;
      const outcome = await attempt();
      if (turn !== currentTurn) return;
      last = outcome;
      setLatest({ ...outcome, keyText });
      timer = window.setTimeout(refresh, outcome.error ? REFRESH_MS : refreshMs);
    }

    void refresh();
    addEventListener(REFRESH_NOW, refresh);
    document.addEventListener('visibilitychange', refresh);
    return () => {
      currentTurn++;
      clearTimeout(timer);
      removeEventListener(REFRESH_NOW, refresh);
      document.removeEventListener('visibilitychange', refresh);
    };
  }, [keyText, page]);

  return current;
}
