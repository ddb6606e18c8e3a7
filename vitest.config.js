import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

// The tests start Node many hundreds of times, and each start would compile the same modules again.
process.env.NODE_COMPILE_CACHE ??= join(import.meta.dirname, 'node_modules/.cache/node');

/** These files take minutes, so they must not be the last to start. */
const LONGEST_FILES = ['cluster/watch.test.js', 'project/package.test.js', 'simulation/simulation.test.js'];

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const isLong = ({ moduleId }) => LONGEST_FILES.some((file) => moduleId.endsWith(file));
    return (await super.sort(files)).toSorted((a, b) => isLong(b) - isLong(a));
  }
}

export default defineConfig({
  test: {
    include: ['test/**/*.test.js'],
    globalSetup: 'test/support/install-programs.ts',
    setupFiles: 'test/support/setup.ts',
    // The slowest files mostly wait for real servers, so two cores have room for four at a time.
    maxWorkers: 4,
    // A worker loads the source once for all of its files, so a test must put back any global that it changes.
    isolate: false,
    // The simulated fleets make much garbage, which a larger young generation collects with less work.
    execArgv: ['--min-semi-space-size=32', '--max-semi-space-size=64'],
    sequence: { sequencer: LongestFirst },
    testTimeout: 120_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 40_000, interval: 100 } },
  },
});
