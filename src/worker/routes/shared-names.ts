import { z } from 'zod';
import { drainOutcome, nameDrainRequest, nameUndrainRequest } from '../../api/drains.ts';
import {
  allowedName,
  nameText,
  releasedName,
  sharedNameDetail,
  sharedNameFilter,
  sharedNamePage,
} from '../../api/shared-names.ts';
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

  endpoint(
    app,
    {
      method: 'post',
      path: '/v1/shared-names/{name}/allow',
      summary: 'Let claims take a hostname that points elsewhere in the real zone',
      role: 'admin',
      params,
      result: allowedName,
    },
    (c, input) => c.var.registry.allowName(input.params),
  );

  const operator = { method: 'post', role: 'operator', params, result: drainOutcome } as const;
  endpoint(
    app,
    {
      ...operator,
      path: '/v1/shared-names/{name}/drain',
      summary: 'Leave one cluster out of a name',
      body: nameDrainRequest,
    },
    (c, input) => c.var.registry.drainName({ ...input.params, ...input.body }),
  );
  endpoint(
    app,
    {
      ...operator,
      path: '/v1/shared-names/{name}/undrain',
      summary: 'Let a cluster back into a name',
      body: nameUndrainRequest,
    },
    (c, input) => c.var.registry.undrainName({ ...input.params, ...input.body }),
  );
}
