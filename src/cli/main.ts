import { addClientConfig } from './commands/client-config.ts';
import { addClusters } from './commands/clusters.ts';
import { addConfig } from './commands/config.ts';
import { addDomain } from './commands/domain.ts';
import { addEvents } from './commands/events.ts';
import { addExport } from './commands/export.ts';
import { addIdentity } from './commands/identity.ts';
import { addNames } from './commands/names.ts';
import { addProxy } from './commands/proxy.ts';
import { addQuery } from './commands/query.ts';
import { addServe } from './commands/serve.ts';
import { addTokens } from './commands/tokens.ts';
import { run } from './run.ts';

await run([
  addServe,
  addExport,
  addProxy,
  addQuery,
  addTokens,
  addClusters,
  addNames,
  addEvents,
  addConfig,
  addDomain,
  addIdentity,
  addClientConfig,
]);
