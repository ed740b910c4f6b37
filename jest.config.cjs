const { availableParallelism } = require('node:os');

module.exports = {
  roots: ['test', 'examples'],
  testMatch: ['**/*.test.{ts,js}'],
  // Sucrase exports plain properties. The getters of esbuild and swc slow the simulations by half.
  transform: { '\\.ts$|@exodus/bytes/.*\\.js$': '@sucrase/jest-plugin' },
  // That package comes only as ES modules.
  transformIgnorePatterns: ['/node_modules/(?!@exodus/bytes/)'],
  // Each use of a global is a call out of Jest's sandbox, unless it is listed here.
  sandboxInjectedGlobals: ['Array', 'Float64Array', 'Infinity', 'Map', 'Math', 'Number', 'Object', 'Set', 'String'],
  // Many tests wait for a child process, so a small machine gets more workers than it has cores.
  maxWorkers: Math.max(4, availableParallelism()),
  testTimeout: 60_000,
};
