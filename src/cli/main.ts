import { run } from './run.ts';

await run({
  serve: async () => (await import('./commands/serve.ts')).addServe,
  deploy: async () => (await import('./commands/deploy.ts')).addDeploy,
  check: async () => (await import('./commands/check.ts')).addCheck,
  export: async () => (await import('./commands/export.ts')).addExport,
  proxy: async () => (await import('./commands/proxy.ts')).addProxy,
  nameserver: async () => (await import('./commands/nameserver.ts')).addNameServer,
  query: async () => (await import('./commands/query.ts')).addQuery,
  tokens: async () => (await import('./commands/tokens.ts')).addTokens,
  clusters: async () => (await import('./commands/clusters.ts')).addClusters,
  names: async () => (await import('./commands/names.ts')).addNames,
  events: async () => (await import('./commands/events.ts')).addEvents,
  config: async () => (await import('./commands/config.ts')).addConfig,
  backup: async () => (await import('./commands/backup.ts')).addBackup,
  restore: async () => (await import('./commands/backup.ts')).addRestore,
  domain: async () => (await import('./commands/domain.ts')).addDomain,
  identity: async () => (await import('./commands/identity.ts')).addIdentity,
  'client-config': async () => (await import('./commands/client-config.ts')).addClientConfig,
});
