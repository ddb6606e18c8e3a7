import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.js'],
    globalSetup: 'test/support/install-programs.js',
    setupFiles: 'test/support/setup.js',
    // Most files start real servers, so more workers than this only starve each other.
    maxWorkers: 2,
    testTimeout: 120_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 40_000, interval: 100 } },
  },
});
