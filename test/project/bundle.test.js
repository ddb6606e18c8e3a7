import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root } from '../support/processes.ts';

test("the Worker's bundle, which every new isolate parses, is within 800 KB", () => {
  expect(statSync(join(root, 'dist/worker.js')).size).toBeLessThanOrEqual(800_000);
});
