import { z } from 'zod';
import { nameText, releasedName, sharedNameDetail, sharedNameFilter, sharedNamePage } from '../../api/shared-names.ts';
import { type App, endpoint } from './endpoint.ts';

const params = z.object({ name: nameText });

export function addSharedNameRoutes(app: App): void {
  endpoint(
    app,
    {
      method: 'get',
      path: '/v1/shared-names',
      summary: 'List the hostnames, labels and shared services',
      role: 'view',
      query: sharedNameFilter,
      result: sharedNamePage,
    },
    (c, input) => c.var.registry.listSharedNames(input.query),
  );
  endpoint(
    app,
    {
      method: 'get',
      path: '/v1/shared-names/{name}',
      summary: 'Show every claim to a name',
      role: 'view',
      params,
      result: sharedNameDetail,
    },
    (c, input) => c.var.registry.showSharedName(input.params),
  );
  endpoint(
    app,
    {
      method: 'post',
      path: '/v1/shared-names/{name}/release',
      summary: 'End the reservation of a hostname or label',
      role: 'admin',
      params,
      result: releasedName,
    },
    (c, input) => c.var.registry.releaseName(input.params),
  );
}
