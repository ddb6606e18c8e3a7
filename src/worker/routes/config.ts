import { z } from 'zod';
import { appliedConfig, configRevision, revisionText, rollbackRequest } from '../../api/config-history.ts';
import { type Grant, requireWholeFleet } from '../../api/roles.ts';
import { maskResolverConfig } from '../../config/mask.ts';
import type { ResolverConfig } from '../../config/resolver.ts';
import { applicableConfig, resolverConfig } from '../../config/resolver.ts';
import { type App, endpoint, viewOf } from './endpoint.ts';

const READ = { method: 'get', role: 'view', result: resolverConfig } as const;
const CHANGE = { role: 'admin', result: appliedConfig } as const;

function shownTo({ role }: Grant, config: ResolverConfig): ResolverConfig {
  return role === 'admin' ? config : maskResolverConfig(config);
}

export function addConfigRoutes(app: App): void {
  endpoint(app, { ...READ, path: '/v1/config', summary: 'Read the config; masked unless for an admin' }, async (c) => {
    requireWholeFleet(c.var.grant, 'the config');
    return shownTo(c.var.grant, await c.var.registry.getConfig());
  });
  endpoint(app, { ...READ, path: '/configz', summary: 'Read the config in use, with secrets masked' }, async (c) => {
    requireWholeFleet(c.var.grant, 'the config');
    return maskResolverConfig((await viewOf(c)).config);
  });
  endpoint(
    app,
    { ...CHANGE, method: 'put', path: '/v1/config', summary: 'Replace the config', body: applicableConfig },
    (c, { body }) => c.var.registry.applyConfig(body),
  );
  endpoint(
    app,
    { ...READ, path: '/v1/config/history', summary: "List the config's revisions", result: z.array(configRevision) },
    (c) => {
      requireWholeFleet(c.var.grant, 'the config');
      return c.var.registry.listConfigRevisions();
    },
  );
  endpoint(
    app,
    {
      ...READ,
      path: '/v1/config/history/{revision}',
      summary: 'Read a revision of the config; masked unless for an admin',
      params: z.object({ revision: revisionText }),
    },
    async (c, { params }) => {
      requireWholeFleet(c.var.grant, 'the config');
      return shownTo(c.var.grant, await c.var.registry.getConfigRevision(params));
    },
  );
  endpoint(
    app,
    { ...CHANGE, method: 'post', path: '/v1/config/rollback', summary: 'Bring a revision back', body: rollbackRequest },
    (c, { body }) => c.var.registry.rollBackConfig(body),
  );
}
