// A Windows machine with a fake GPU. The driver is loaded once a process, so whatever reads it runs in a child.
const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const { tmpdir } = require('node:os');
const path = require('node:path');
const { test: nodeTest } = require('node:test');
const { writeScript } = require('../fake-nvml/script.cjs');
const { PACKAGE, pidOf } = require('./child-tools.cjs');

const FAKE = path.resolve(__dirname, '../../.build/windows/fake');
const CLI = path.join(PACKAGE, 'dist/cli.js');

class Machine {
  folder = fs.mkdtempSync(path.join(tmpdir(), 'watch gpu & é '));
  #children = [];

  constructor() {
    this.script({});
  }

  script(script) {
    writeScript(script, this.path('script'));
  }

  path(name) {
    return path.join(this.folder, name);
  }

  write(name, text) {
    fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), text);
    return this.path(name);
  }

  pidOf(name) {
    return pidOf(name, this.folder);
  }

  /** `ended` gives its exit code and output. */
  spawn(args, { withoutAddon = false, node = process.execPath, env, stdin = 'ignore' } = {}) {
    const inherited = Object.entries(process.env).map(([name, value]) => [name.toUpperCase(), value]);
    const child = spawn(node, args, {
      cwd: this.folder,
      stdio: [stdin, 'pipe', 'pipe'],
      env: {
        ...Object.fromEntries(inherited),
        // The addon looks in its System32, so a real nvml.dll is neither touched nor loaded.
        WINDIR: FAKE,
        PATH: [path.join(FAKE, 'bin'), this.path('my tools'), process.env.PATH].join(';'),
        TEMP: this.folder,
        FAKE_NVML_SCRIPT: 'script',
        FAKE_SMI_COMMAND: `"${process.execPath}" "${require.resolve('../fake-nvml/nvidia-smi.cjs')}"`,
        ...(withoutAddon && { WATCHGPU_PREBUILD: this.folder }),
        ...env,
      },
    });
    const output = { stdout: '', stderr: '' };
    for (const name of Object.keys(output))
      child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
    this.#children.push(child);
    return Object.assign(child, { ended: once(child, 'close').then(([code]) => ({ code, ...output })) });
  }

  cli(args, options) {
    return this.spawn([CLI, ...args], options);
  }

  /** `program` can use nothing but its arguments: child-tools.cjs and `options.input`. */
  start(program, options = {}) {
    const tools = `require(${JSON.stringify(require.resolve('./child-tools.cjs'))}).load()`;
    const call = `(${program})(${tools}, ${JSON.stringify(options.input)})`;
    const source = `Promise.resolve(${call}).then((result) => console.log(JSON.stringify(result ?? null)))`;
    return this.spawn([this.write(`program-${this.#children.length}.cjs`, source)], options);
  }

  /** Returns the result of `program`, which must exit by itself, cleanly and in silence. */
  async run(program, options) {
    const { code, stdout, stderr } = await this.start(program, options).ended;
    assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
    return JSON.parse(stdout);
  }

  async remove() {
    for (const child of this.#children) child.kill();
    this.write('stop', '');
    await fs.promises.rm(this.folder, { recursive: true, force: true, maxRetries: 20 });
  }
}

/** Gives `body` a machine of its own. */
function test(name, body) {
  nodeTest(name, { timeout: 90_000 }, (context) => {
    const machine = new Machine();
    context.after(() => machine.remove());
    return body(machine);
  });
}

module.exports = { test };
