// A process that keeps the built command line loaded, and runs one command after another as its parent asks.
// Starting Node and loading the modules takes ten times as long as most commands do.
import { Readable } from 'node:stream';

const entry = new URL('../../dist/cli.js', import.meta.url);
let runs = 0;
let endMark = '';

process.exit = (code = process.exitCode ?? 0) => {
  process.exitCode = 0;
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners('error').write(endMark);
  process.removeAllListeners('SIGINT').removeAllListeners('SIGTERM').removeAllListeners('disconnect');
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
  process.send({ code });
};

process.on('message', async ({ args, env, cwd, input = '', mark }) => {
  endMark = mark;
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  process.argv.splice(2, Infinity, ...args);
  process.chdir(cwd);
  Object.defineProperty(process, 'stdin', { value: Readable.from([Buffer.from(input)]), configurable: true });
  // A new URL runs the small entry module again. All that it imports stays loaded.
  await import(`${entry}?run=${runs++}`);
});
