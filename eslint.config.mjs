import js from '@eslint/js';
import globals from 'globals';
import tseslint from 'typescript-eslint';

const PURE = ['contract', 'diagnose', 'estimate', 'forecast', 'formats', 'trainers'];

/** Which folders of lib/ each may import. Imports point one way. */
const MAY_IMPORT = {
  contract: [],
  trainers: ['contract'],
  diagnose: ['contract', 'trainers', 'estimate', 'forecast', 'formats'],
  estimate: ['contract', 'trainers'],
  forecast: ['contract'],
  formats: ['contract', 'trainers'],
  testing: ['contract'],
  telemetry: ['contract', 'formats'],
  process: ['contract', 'telemetry'],
  background: [...PURE, 'telemetry'],
  watch: [...PURE, 'telemetry', 'background'],
  replay: [...PURE, 'telemetry', 'watch'],
  fleet: [...PURE, 'watch'],
  admission: [...PURE, 'telemetry', 'background', 'watch'],
  trace: [...PURE, 'telemetry'],
  launch: PURE,
  'dry-run': [...PURE, 'telemetry', 'process', 'trace', 'launch'],
  run: [...PURE, 'telemetry', 'process', 'background', 'watch', 'admission', 'launch', 'dry-run'],
  detached: [...PURE, 'telemetry', 'process', 'background', 'watch', 'admission', 'run'],
  report: [...PURE, 'watch', 'replay', 'fleet', 'admission'],
  notify: [...PURE, 'watch', 'run', 'report'],
  metrics: [...PURE, 'watch'],
  cli: [
    ...PURE,
    'telemetry',
    'watch',
    'replay',
    'fleet',
    'admission',
    'trace',
    'launch',
    'process',
    'dry-run',
    'run',
    'report',
    'notify',
    'metrics',
    'testing',
  ],
};

const layers = Object.entries(MAY_IMPORT).map(([folder, allowed]) => {
  const forbidden = Object.keys(MAY_IMPORT).filter((other) => other !== folder && !allowed.includes(other));
  const patterns = [
    { regex: `^(\\.\\./)+(${forbidden.join('|')})(/|$)`, message: `${folder} may import only: ${allowed.join(', ')}.` },
  ];
  if (!PURE.includes(folder))
    return { files: [`lib/${folder}/**`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
  patterns.push({
    regex: '^(?!\\.|simple-statistics$|fastest-levenshtein$|js-yaml$|papaparse$|strip-ansi$|valibot$|@exodus/bytes/)',
    message: 'watchgpu/core also runs in a browser.',
  });
  return {
    files: [`lib/${folder}/**`],
    rules: {
      'no-restricted-imports': ['error', { patterns }],
      'no-restricted-globals': [
        'error',
        'process',
        'Buffer',
        'Date',
        'performance',
        'setTimeout',
        'setInterval',
        'require',
      ],
    },
  };
});

export default tseslint.config(
  { ignores: ['**/dist', 'build', '.build', 'coverage'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ['test/**/*.ts'], extends: [tseslint.configs.recommended] },
  { files: ['examples/**/*.test.js'], languageOptions: { globals: globals.jest } },
  {
    files: ['lib/**/*.ts', 'types/*.ts', '*.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { '@typescript-eslint/explicit-module-boundary-types': 'error' },
  },
  layers,
);
