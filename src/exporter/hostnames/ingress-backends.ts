// An Ingress cannot say that a path redirects, splits its traffic or needs a header, so controllers take annotations
// for those. These are the annotations of ingress-nginx and of the AWS Load Balancer Controller.

import { z } from 'zod';
import type { KubeObject } from '../../kube/watch-stream.ts';
import { optionalList, optionalText, quoted } from '../kinds/fields.ts';
import type { Warn } from '../kinds/kind.ts';
import { ownNamespaceOf } from '../kinds/kind.ts';
import type { BackendReference } from './health.ts';
import { isRootPath } from './health.ts';

const NGINX = 'nginx.ingress.kubernetes.io/';
const ALB = 'alb.ingress.kubernetes.io/';

export const backendShape = z
  .object({ service: z.object({ name: optionalText, port: z.object({ name: optionalText }).nullish() }).nullish() })
  .nullish();

const actionShape = z.object({
  type: z.string(),
  forwardconfig: z
    .object({
      targetgroups: optionalList(z.object({ servicename: optionalText, weight: z.coerce.number().nullish() })),
    })
    .nullish(),
});

const conditionsShape = z.array(z.object({ field: z.string() }));

/** Gives what really takes the requests for one path. A redirect or a fixed response gives nothing. */
export function backendsOfPath(
  ingress: KubeObject,
  path: string | null | undefined,
  backend: z.output<typeof backendShape>,
  warn: Warn,
): BackendReference[] {
  const annotations = ingress.metadata.annotations ?? {};
  if (!backend || annotations[`${NGINX}permanent-redirect`] || annotations[`${NGINX}temporal-redirect`]) return [];
  const name = backend.service?.name;
  const isRoot = isRootPath(path) && !isCanaryByHeader(annotations) && !hasConditions(annotations, name);
  const role = isRoot ? undefined : 'side';
  const inNamespace = (service: string | null | undefined): BackendReference =>
    service ? { service: `${ownNamespaceOf(ingress)}/${service}`, role } : { role };
  if (backend.service?.port?.name !== 'use-annotation') return [inNamespace(name)];

  const key = `${ALB}actions.${name}`;
  const action = readJson(actionShape, annotations[key]);
  if (!action) warn(`the annotation ${quoted(key)} is missing or is no action, so that backend is not judged`);
  if (action && action.type !== 'forward') return [];
  const groups = action?.forwardconfig?.targetgroups ?? [{}];
  return groups.map(({ servicename, weight }) => ({
    ...inNamespace(servicename),
    ...(weight === 0 && { isWeightless: true }),
  }));
}

/** A canary with no weight gets only the requests that have its header or cookie. */
function isCanaryByHeader(annotations: Record<string, unknown>): boolean {
  return String(annotations[`${NGINX}canary`]) === 'true' && !Number(annotations[`${NGINX}canary-weight`]);
}

/** A condition on the host or the path only adds to what the rule matches. Any other narrows it. */
function hasConditions(annotations: Record<string, unknown>, name: string | null | undefined): boolean {
  const conditions = readJson(conditionsShape, annotations[`${ALB}conditions.${name}`]) ?? [];
  return conditions.some(({ field }) => field !== 'host-header' && field !== 'path-pattern');
}

/** The controller ignores the case of keys, and its older manuals write them with capitals. */
function readJson<Shape>(shape: z.ZodType<Shape>, text: unknown): Shape | undefined {
  if (typeof text !== 'string') return undefined;
  try {
    return shape.safeParse(JSON.parse(text.toLowerCase())).data;
  } catch {
    return undefined;
  }
}
