// Keeps the reader's place. A page's content comes after its address, so the browser cannot do that by itself.

import type { RefObject } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

history.scrollRestoration = 'manual';

/** This maps the id of each entry in the history to how far it was scrolled. */
const scrolledTo = new Map<number, number>();

function entryId(): number {
  if (history.state === null) history.replaceState(Math.random(), '');
  return history.state;
}

addEventListener('scroll', () => scrolledTo.set(entryId(), scrollY));

/** A new page starts at its top, Back returns to where the reader was, and a change within a page moves nothing. */
export function usePlace(path: string): RefObject<HTMLElement | null> {
  const main = useRef<HTMLElement>(null);
  const lastPath = useRef<string>(undefined);
  const scrolledBefore = scrollY;
  useLayoutEffect(() => {
    const isNewPage = path !== lastPath.current;
    lastPath.current = path;
    const top = scrolledTo.get(entryId()) ?? (isNewPage ? 0 : scrolledBefore);
    if (!main.current) return;
    // The page stays tall enough for that place while its content loads.
    main.current.style.minHeight = top > 0 ? `${top + innerHeight - main.current.offsetTop}px` : '';
    if (isNewPage) main.current.focus({ preventScroll: true });
    scrollTo(0, top);
    scrolledTo.set(entryId(), top);
  }, [location.hash]);
  return main;
}
