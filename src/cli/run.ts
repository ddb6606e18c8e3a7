import { fstatSync, writeFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { messageOf, UsageError } from '../base/errors.ts';
import { VERSION } from '../base/version.ts';
import { CLEAR_LINE, hideTokensIn, safeText } from '../node/terminal.ts';

const EXIT = { failed: 1, usage: 2 };

/** Nothing says what the value of an unknown option is, so it may be a secret. */
function withoutUnknownValue(error: string): string {
  return error.replace(/^(error: unknown option '[^=']*)=.*'/s, "$1'");
}

function exitForLostOutput(error: NodeJS.ErrnoException): never {
  // A reader such as `head` may leave early.
  if (error.code === 'EPIPE') process.exit();
  console.error(`kubedoh: the output could not be written (${messageOf(error)}): send it somewhere else`);
  process.exit(EXIT.failed);
}

/** Node's own stream takes a short write to a file for a whole one, so a disk that fills would go unnoticed. */
function writeWholly(chunk: Buffer, _: string, done: (error?: Error) => void): void {
  try {
    writeFileSync(process.stdout.fd, chunk);
  } catch (error) {
    done(error as Error);
    return;
  }
  done();
}

/** Loads the function that adds one command to the program. */
type CommandLoader = () => Promise<(program: Command) => void>;

/** Runs the command that the arguments name, and exits with its status. */
export async function run(commands: Record<string, CommandLoader>): Promise<void> {
  hideTokensIn(process.argv.slice(2));
  const program = new Command('kubedoh')
    .description('A DNS-over-HTTPS resolver for fleets of Kubernetes clusters.')
    .version(VERSION)
    .showHelpAfterError('Add --help for the options and an example.')
    .addHelpText('after', '\nExample:\n  kubedoh serve --demo')
    .configureOutput({ outputError: (text, write) => write(safeText(withoutUnknownValue(text))) })
    .exitOverride();
  // Loading a command takes time and memory, so all are loaded only for the help or for a suggestion.
  const named = Object.entries(commands).filter(([name]) => name === process.argv[2]);
  for (const [, load] of named.length > 0 ? named : Object.entries(commands)) (await load())(program);

  // If the launcher started this process and is then killed, this process must go too.
  process.on('disconnect', () => process.exit(EXIT.failed));
  process.stdout.on('error', exitForLostOutput);
  if (fstatSync(process.stdout.fd).isFile()) process.stdout._write = writeWholly;
  // There is nowhere to say that stderr cannot be written, and the work itself may still succeed.
  process.stderr.on('error', () => {});
  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
    } else {
      const clearProgress = process.stderr.isTTY ? CLEAR_LINE : '';
      console.error(`${clearProgress}kubedoh: ${safeText(messageOf(error))}`);
      process.exitCode = error instanceof UsageError ? EXIT.usage : EXIT.failed;
    }
  }
  // Idle connections must not keep the process waiting, nor may exiting cut off what is still being piped.
  for (const stream of [process.stdout, process.stderr]) await new Promise((resolve) => stream.write('', resolve));
  // A write that has failed reports its error a turn later.
  await new Promise(setImmediate);
  process.exit();
}
