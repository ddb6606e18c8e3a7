import type { Route, Routes } from './routes.ts';

/** An attempt that has been silent for this long is joined by another. It goes on, since it may only be slow. */
const STALLED_MS = 400;

type Attempt<Result> = (route: Route, signal: AbortSignal) => Promise<Result>;

/**
 * Tries the routes in turn, and gives the first result. The next attempt starts as soon as one fails or stalls.
 * A lone route gets two attempts, because the first may have met a kept connection that had died.
 */
export function raceRoutes<Result>(routes: Routes, deadline: AbortSignal, attempt: Attempt<Result>): Promise<Result> {
  const { promise, resolve, reject } = Promise.withResolvers<Result>();
  const tried: Route[] = [];
  const running = new Set<AbortController>();
  let firstError: unknown;
  let isOver = false;

  function nextRoute(): Route | undefined {
    const untried = routes.inOrder.find((route) => !tried.includes(route));
    const hasRepeated = new Set(tried).size < tried.length;
    return untried ?? (hasRepeated ? undefined : tried[0]);
  }

  function startNext(): void {
    const route = nextRoute();
    if (route) void run(route);
    else if (running.size === 0) reject(firstError);
  }

  async function run(route: Route): Promise<void> {
    const startedAt = performance.now();
    const controller = new AbortController();
    const moveOn = (): void => {
      if (isOver) return;
      routes.doubt(route, startedAt);
      startNext();
    };
    const stalled = setTimeout(moveOn, STALLED_MS);
    tried.push(route);
    running.add(controller);
    try {
      const result = await attempt(route, controller.signal).finally(() => running.delete(controller));
      routes.answered(route);
      resolve(result);
    } catch (error) {
      firstError ??= error;
      moveOn();
    } finally {
      clearTimeout(stalled);
    }
  }

  deadline.throwIfAborted();
  deadline.addEventListener('abort', () => reject(deadline.reason));
  startNext();
  return promise.finally(() => {
    isOver = true;
    for (const controller of running) controller.abort();
  });
}
