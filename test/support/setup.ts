import { afterAll, vi } from 'vitest';
import { cleanUp } from './processes.ts';

afterAll(async () => {
  vi.useRealTimers().unstubAllEnvs().unstubAllGlobals().restoreAllMocks();
  await cleanUp();
});
