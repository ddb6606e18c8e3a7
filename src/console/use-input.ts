// Keeps what the user is typing apart from the value that the page shows.

import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';

/** Holds what is being typed into a field. It starts afresh whenever a link or Back changes the value in the address. */
export function useDraft(inAddress: string): [string, (draft: string) => void] {
  const [draft, setDraft] = useState(inAddress);
  useLayoutEffect(() => setDraft(inAddress), [inAddress]);
  return [draft, setDraft];
}

const TYPING_PAUSE_MS = 200;

/** Holds the text of a field that is kept in the page's address. `save` gets the text once the typing pauses. */
export function useTyped(saved: string, save: (text: string) => void): [string, (text: string) => void] {
  const [typed, setTyped] = useState(saved);
  const lastSaved = useRef(saved);
  const latestSave = useRef(save);
  latestSave.current = save;

  // Back, or a link, has changed the address.
  useEffect(() => {
    if (saved !== lastSaved.current) setTyped(saved);
    lastSaved.current = saved;
  }, [saved]);

  useEffect(() => {
    if (typed === lastSaved.current) return undefined;
    const timer = setTimeout(() => {
      lastSaved.current = typed;
      latestSave.current(typed);
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);

  return [typed, setTyped];
}
