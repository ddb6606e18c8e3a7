/** These are the places that Cloudflare takes as a hint for a Durable Object. */
export const LOCATIONS = ['wnam', 'enam', 'sam', 'weur', 'eeur', 'apac', 'apac-ne', 'apac-se', 'oc', 'afr', 'me'];

export interface Deployment {
  name: string;
  domain?: string | undefined;
  location?: string | undefined;
  kvNamespace?: string | undefined;
}

/**
 * Gives wrangler's config for one deployment. It mirrors wrangler.toml, and a test keeps the two equal.
 * Whatever is left out stays as it is on Cloudflare: the custom domain, the variables and the KV namespace.
 */
export function wranglerConfig({ name, domain, location, kvNamespace }: Deployment, main: string): object {
  return {
    name,
    main,
    compatibility_date: '2026-12-01',
    send_metrics: false,
    no_bundle: true,
    find_additional_modules: false,
    // Wrangler would otherwise turn this address off when a domain is added, under the exporters that use it.
    workers_dev: true,
    preview_urls: false,
    routes: domain && [{ pattern: domain, custom_domain: true }],
    keep_vars: true,
    vars: { KUBEDOH_LOCATION: location, KUBEDOH_DOMAIN: domain },
    kv_namespaces: [{ binding: 'SNAPSHOTS', id: kvNamespace }],
    durable_objects: {
      bindings: [{ name: 'REGISTRY', class_name: 'Registry' }],
      code_update_strategy: { mode: 'immediate' },
    },
    migrations: [{ tag: 'v1', new_sqlite_classes: ['Registry'] }],
    observability: { enabled: false },
  };
}
