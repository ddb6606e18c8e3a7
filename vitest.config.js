import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.js'],
    globalSetup: 'test/support/install-programs.js',
    setupFiles: 'test/support/setup.js',
    // The slowest files mostly wait for real servers, so two cores have room for four at a time.
    maxWorkers: 4,
    testTimeout: 120_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 40_000, interval: 100 } },
  },
});
