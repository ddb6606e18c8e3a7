// The container image holds only what runs inside a cluster.
import { addDomain } from './commands/domain.ts';
import { addExport } from './commands/export.ts';
import { addProxy } from './commands/proxy.ts';
import { run } from './run.ts';

await run([addExport, addProxy, addDomain]);
