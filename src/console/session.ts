// What the page knows of its session: the token, the Worker's clock, and what the token may do.

import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { ClientInfo } from '../api/admin.ts';

export interface Session {
  token: string | null;
  /** Why the last session ended, unless the user ended it. */
  endedBecause?: string | undefined;
}

/** The token is kept for this tab only, and never in a URL or a cookie. */
let session: Session = { token: sessionStorage.getItem('token') };

export const SESSION_CHANGED = 'kubedoh-session';

export function currentSession(): Session {
  return session;
}

export function openSession(token: string): void {
  sessionStorage.setItem('token', token);
  session = { token };
  dispatchEvent(new Event(SESSION_CHANGED));
}

export function closeSession(endedBecause?: string): void {
  sessionStorage.removeItem('token');
  session = { token: null, endedBecause };
  dispatchEvent(new Event(SESSION_CHANGED));
}

/** The Worker's time when this page's stopwatch, `performance.now()`, read zero. */
let serverTimeAtStart = performance.timeOrigin;

/** Sets the clock from the Date header of a response. */
export function noteServerTime(date: string | null): void {
  const time = Date.parse(date ?? '');
  if (!Number.isNaN(time)) serverTimeAtStart = time - performance.now();
}

export function serverNow(): number {
  return serverTimeAtStart + performance.now();
}

export const ClientInfoContext = createContext<ClientInfo | undefined>(undefined);

/** The token's role, and the fleet's clusters and zones. It is kept fresh, and does not need the Registry. */
export function useClientInfo(): ClientInfo {
  return useContext(ClientInfoContext) as ClientInfo;
}
