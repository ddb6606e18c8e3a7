import { LRUCache } from 'lru-cache';
import { sha256 } from '../../snapshot/manifest.ts';
import type { KubeClient } from '../kube/client.ts';

/** A review is trusted for as long as Kubernetes' own components trust one. */
const ALLOWED_MS = 10_000;

interface TokenReview {
  status?: { authenticated?: boolean; user?: { username?: string; uid?: string; groups?: string[]; extra?: object } };
}

export type Authorize = (authorization: string | undefined, path: string) => Promise<200 | 401 | 403>;

/** Lets the API server say who the caller is, and whether they may GET the path. */
export function delegatedAuthorizer(client: KubeClient): Authorize {
  const allowed = new LRUCache<string, true>({ max: 256, ttl: ALLOWED_MS });
  return async (authorization, path) => {
    const token = /^bearer +(\S+)$/i.exec(authorization ?? '')?.[1];
    if (!token) return 401;
    const key = `${sha256(token)} ${path}`;
    if (allowed.has(key)) return 200;

    const review = <Result>(group: string, kind: string, spec: object): Promise<Result> =>
      client.json(`/apis/${group}/v1/${kind.toLowerCase()}s`, { apiVersion: `${group}/v1`, kind, spec });
    const { status } = await review<TokenReview>('authentication.k8s.io', 'TokenReview', { token });
    if (!status?.authenticated) return 401;
    const { username, ...identity } = status.user ?? {};
    const access = await review<{ status?: { allowed?: boolean } }>('authorization.k8s.io', 'SubjectAccessReview', {
      user: username,
      ...identity,
      nonResourceAttributes: { path, verb: 'get' },
    });
    if (!access.status?.allowed) return 403;
    allowed.set(key, true);
    return 200;
  };
}
