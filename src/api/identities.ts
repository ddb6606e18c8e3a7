import { z } from 'zod';
import { identityFields } from '../config/resolver.ts';

/** A request may give both the keys and their URL. The Worker keeps the URL if it finds those keys there. */
export const identityRequest = identityFields(z.strictObject)
  .omit({ cluster: true })
  .required({ jwks: true })
  .extend({
    uid: z
      .string()
      .regex(/^[-\w]{1,128}$/)
      .describe("The UID of the cluster's kube-system namespace."),
  });

export type IdentityRequest = z.output<typeof identityRequest>;
