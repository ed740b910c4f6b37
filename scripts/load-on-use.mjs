// @ts-check
// A Rollup plug-in for CommonJS output: a chunk is loaded when a name from it is first used, not when it is imported.
// ES modules cannot do that without making the caller wait, so the ES entry only re-exports the CommonJS one.
import { isBuiltin } from 'node:module';

/** The first use puts the real exports in the stand-in's place, so that later ones cost nothing. */
const LAZILY = `function lazily(load) {
  return new Proxy({}, { get: (_, name) => load()[name] });
}`;

/** In an ES bundle by esbuild, `require` throws. Bundlers must still see each call with its literal name. */
const BUILTIN = `function builtin(name, load) {
  try {
    return load();
  } catch (error) {
    if (!process.getBuiltinModule) throw error;
    return process.getBuiltinModule(name);
  }
}`;

/** @type {(code: string) => string} */
const deferChunks = (code) =>
  code.replace(/^const (\S+) = (require\('\.[^']+'\));$/gm, 'let $1 = lazily(() => ($1 = $2));');

/**
 * These take milliseconds to load. A call is never made on the module itself, so a stand-in will do.
 * @type {(code: string) => string}
 */
const deferSlowBuiltins = (code) =>
  code.replace(
    /^const (\S+) = (builtin\('node:(?:child_process|fs\/promises|net|worker_threads)'.*\));$/gm,
    'let $1 = lazily(() => ($1 = $2));',
  );

/**
 * Importing an entry reads all its exports, so each function is a stand-in too. Classes have capitals, and stay.
 * @type {(code: string) => string}
 */
const deferExports = (code) =>
  code.replace(
    /^exports\.([a-z]\w*) = (\S+\.\S+);$/gm,
    'exports.$1 = function $1(...args) {\n  return $2(...args);\n};',
  );

/** @type {(code: string) => string} */
const guardBuiltins = (code) =>
  code.replace(/(?<== )require\('([^']+)'\)(?=;$)|require\('(node:[^']+)'\)/gm, (call, bare, name = bare) =>
    isBuiltin(name) ? `builtin('${name}', () => ${call})` : call,
  );

/** @returns {import('rollup').Plugin} */
export function loadOnUse() {
  return {
    name: 'load-on-use',
    renderChunk(source, { isEntry }) {
      const code = deferSlowBuiltins(guardBuiltins(deferChunks(isEntry ? deferExports(source) : source)));
      const helpers = [code.includes(' = lazily(') && LAZILY, code.includes("builtin('") && BUILTIN];
      return [code, ...helpers].filter(Boolean).join('\n\n');
    },
    generateBundle(_options, bundle) {
      for (const chunk of Object.values(bundle)) {
        if (chunk.type !== 'chunk' || !chunk.isEntry || chunk.exports.length === 0) continue;
        const source = `export { ${chunk.exports.join(', ')} } from './${chunk.fileName}';\n`;
        this.emitFile({ type: 'asset', fileName: `${chunk.name}.mjs`, source });
      }
    },
  };
}
