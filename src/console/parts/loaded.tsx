import type { ComponentChildren, VNode } from 'preact';
import { formatDuration } from '../../base/time.ts';
import { type Load, REFRESH_MS, useRedrawEachSecond } from '../use-load.ts';

export function Failure({ children }: { children: ComponentChildren }): VNode {
  return (
    <p class="notice bad" role="alert">
      {children}
    </p>
  );
}

interface Props<Data> {
  load: Load<Data>;
  /** What is being loaded, such as "the events". */
  what: string;
  children: (data: Data) => ComponentChildren;
}

/** Draws loaded data. It says so while there is none yet, when loading fails, and when the data is out of date. */
export function Loaded<Data>({
  load: { data, askedAt = 0, refreshMs = REFRESH_MS, error },
  what,
  children,
}: Props<Data>): VNode {
  useRedrawEachSecond();
  if (data === undefined) {
    if (error) return <Failure>{`Could not load ${what}: ${error}.`}</Failure>;
    return <p class="note" role="status">{`Loading ${what}…`}</p>;
  }
  const ageMs = Date.now() - askedAt;
  // Data misses a refresh when that hangs, or when the tab has been hidden or the computer asleep.
  const isOld = error !== undefined || ageMs > 1.5 * refreshMs;
  return (
    <>
      {isOld && (
        <p class={`notice ${error ? 'bad' : 'warn'}`}>
          <span role="alert">{error ? `Could not refresh ${what}: ${error}.` : `Refreshing ${what}…`}</span>
          {` What follows is ${formatDuration(ageMs)} old.`}
        </p>
      )}
      <div class={isOld ? 'old' : undefined}>{children(data)}</div>
    </>
  );
}
