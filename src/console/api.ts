import type { ProblemDocument } from '../api/problem.ts';

/** For this tab only, and never in a URL or a cookie. */
export const session = {
  token: (): string | null => sessionStorage.getItem('token'),
  open: (token: string): void => sessionStorage.setItem('token', token),
  close: (): void => sessionStorage.removeItem('token'),
};

export const BASE_URL = new URL('.', location.href).href.replace(/\/$/, '');

export class Refusal extends Error {
  readonly status: number;

  constructor({ status, detail }: Pick<ProblemDocument, 'status' | 'detail'>) {
    super(detail);
    this.status = status;
  }
}

export async function get<Result>(path: string, parameters: Record<string, string> = {}): Promise<Result> {
  const search = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  const response = await fetch(`${BASE_URL}${path}?${search}`, {
    headers: { authorization: `Bearer ${session.token()}` },
  }).catch(() => {
    throw new Error('The Worker cannot be reached.');
  });
  if (response.ok) return response.json();
  throw new Refusal(
    await response.json().catch(() => ({ status: response.status, detail: `HTTP ${response.status}` })),
  );
}
