module.exports = {
  roots: ['test', 'examples'],
  testMatch: ['**/*.test.{ts,js}'],
  transform: {
    '\\.ts$': [
      'ts-jest',
      { tsconfig: { module: 'commonjs', target: 'es2022', isolatedModules: true, esModuleInterop: true } },
    ],
    // It comes only as ES modules.
    '@exodus/bytes/.*\\.js$': [
      'ts-jest',
      { tsconfig: { module: 'commonjs', target: 'es2022', isolatedModules: true, allowJs: true } },
    ],
  },
  transformIgnorePatterns: ['/node_modules/(?!@exodus/bytes/)'],
  testTimeout: 60_000,
};
