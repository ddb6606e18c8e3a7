import { z } from 'zod';
import { identityRequest } from '../../api/identities.ts';
import { requireWholeFleet } from '../../api/roles.ts';
import { maskIdentity } from '../../config/mask.ts';
import { storedIdentity } from '../../snapshot/catalog.ts';
import { servesKeys } from '../identity.ts';
import { type App, clusterParams, endpoint } from './endpoint.ts';

export function addIdentityRoutes(app: App): void {
  endpoint(
    app,
    {
      method: 'get',
      path: '/v1/identities',
      summary: 'List the identities of the clusters that have joined; masked unless for an admin',
      role: 'view',
      result: z.array(storedIdentity),
    },
    async (c) => {
      requireWholeFleet(c.var.grant, "the clusters' identities");
      const identities = await c.var.registry.listIdentities();
      return c.var.grant.role === 'admin' ? identities : identities.map(maskIdentity);
    },
  );
  endpoint(
    app,
    {
      method: 'put',
      path: '/v1/clusters/{cluster}/identity',
      summary: "Register a cluster's identity, with jwksUri if its keys can be fetched there, and else with jwks",
      role: 'admin',
      params: clusterParams,
      body: identityRequest,
      result: storedIdentity,
    },
    async (c, { params, body: { jwks, jwksUri, ...fields } }) => {
      const keys = jwksUri && (await servesKeys(jwksUri, jwks)) ? { jwksUri } : { jwks };
      // Parsing puts the fields in the order in which the Registry compares them.
      const identity = storedIdentity.parse({ ...params, ...fields, ...keys });
      await c.var.registry.setIdentity(identity);
      return identity;
    },
  );
}
