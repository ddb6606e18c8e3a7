// The container image holds only what runs inside a cluster.
import { run } from './run.ts';

await run({
  export: async () => (await import('./commands/export.ts')).addExport,
  proxy: async () => (await import('./commands/proxy.ts')).addProxy,
  nameserver: async () => (await import('./commands/nameserver.ts')).addNameServer,
  domain: async () => (await import('./commands/domain.ts')).addDomain,
});
