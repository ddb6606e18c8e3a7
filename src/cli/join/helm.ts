// Runs Helm with this package's chart, and writes the commands that reach the same release. A command that is printed
// for the user to paste must reach the same cluster as the one that they ran.

import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { Failure, UsageError } from '../../base/errors.ts';
import { shellCommand } from '../../base/quoting.ts';
import type { Where } from '../../kube/connection.ts';

/** The chart's values that say what the exporter's and the proxy's pods run. */
interface ProgramValues {
  bundle?: { enabled?: boolean };
  image?: { repository?: string; tag?: string; digest?: string };
}

/** These are the values that `join` reads or sets. All others pass through as they are. */
export interface ChartValues extends ProgramValues {
  cluster?: string;
  url?: string;
  mode?: string;
  config?: { network?: string };
  proxy?: { enabled?: boolean };
  nameserver?: { enabled?: boolean };
  caConfigMap?: string;
  caCertificate?: string;
}

const IMAGE_REFERENCE =
  /^(?<repository>(?:[\w.-]+:\d+\/)?[\w./-]+)(?::(?<tag>\w[\w.-]*))?(?:@(?<digest>sha256:[0-9a-f]{64}))?$/;

function imageValues(reference: string): ProgramValues {
  const parts = IMAGE_REFERENCE.exec(reference)?.groups;
  if (!parts) throw new UsageError('--image: must name an image, such as images.example.com/kubedoh-exporter:1.0');
  // An empty tag or digest replaces the one that an earlier image left in the release.
  const { repository, tag = '', digest = '' } = parts;
  return { bundle: { enabled: false }, image: { repository, tag, digest } };
}

/**
 * Gives the folder of this package's chart, and the values that make it run `image`. With no image it runs the bundle,
 * unless `installed`, the values of an existing release, already name an image.
 */
export function chartFor(image?: string, installed: ProgramValues = {}): { chart: string; values: ProgramValues } {
  // The path is relative to dist/, where this code runs.
  const chart = fileURLToPath(new URL('../deploy/chart', import.meta.url));
  if (image !== undefined) return { chart, values: imageValues(image) };
  const hasOwnImage = Boolean(installed.image?.repository || installed.image?.tag || installed.image?.digest);
  return { chart, values: hasOwnImage ? {} : { bundle: { enabled: true } } };
}

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;

/** Says which Helm release is meant, and in which cluster. */
export interface Release extends Where {
  name: string;
  namespace: string;
}

/** The chart names its objects after the release, cut short so that a CronJob's name fits. */
export function objectName({ name }: Release, component: 'exporter' | 'proxy' | 'nameserver'): string {
  return `${name.slice(0, 42).replace(/-$/, '')}-${component}`;
}

function helm({ kubeconfig, context, namespace }: Release, args: string[], values?: ChartValues): string {
  const flags = [`--namespace=${namespace}`];
  if (kubeconfig) flags.push(`--kubeconfig=${kubeconfig}`);
  if (context) flags.push(`--kube-context=${context}`);
  if (values) flags.push('--values=-');
  // HELM_KUBECONTEXT and its like would send Helm to another cluster than the one whose identity is registered.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('HELM_KUBE')));
  const { error, status, stdout, stderr } = spawnSync('helm', [...args, ...flags], {
    env,
    input: values ? JSON.stringify(values) : '',
    encoding: 'utf8',
    maxBuffer: MAX_OUTPUT_BYTES,
  });
  if (error && 'code' in error && error.code === 'ENOENT') {
    throw new Failure('this needs Helm, and there is no helm on the PATH: see https://helm.sh/docs/intro/install/');
  }
  if (status !== 0) throw new Failure(`helm ${args[0]} failed: ${stderr?.trim() || error?.message || 'it was killed'}`);
  return stdout;
}

/** Gives the values that the release was given, or nothing if there is no such release. */
export function installedValues(release: Release): ChartValues | undefined {
  try {
    return JSON.parse(helm(release, ['get', 'values', release.name, '--output=json'])) ?? {};
  } catch (error) {
    if (error instanceof Failure && error.message.includes('release: not found')) return undefined;
    throw error;
  }
}

export function render(release: Release, chart: string, values: ChartValues, kubeVersion: string | undefined): string {
  const version = kubeVersion ? [`--kube-version=${kubeVersion}`] : [];
  return helm(release, ['template', release.name, chart, ...version], values);
}

/** `values` must be whole. Helm's own `--reuse-values` would keep the old chart's defaults as well. */
export function install(release: Release, chart: string, values: ChartValues): void {
  // Helm 4 applies on the server, and then refuses to set a field that kubectl has set since, as `kubectl scale` does.
  const isHelm3 = helm(release, ['version', '--short']).startsWith('v3.');
  const flags = ['--install', '--create-namespace', '--reset-values', ...(isHelm3 ? [] : ['--server-side=false'])];
  helm(release, ['upgrade', release.name, chart, ...flags], values);
}

export function uninstall(release: Release): void {
  helm(release, ['uninstall', release.name]);
}

function whereFlags({ kubeconfig, context }: Where): string[] {
  return [...(kubeconfig ? ['--kubeconfig', kubeconfig] : []), ...(context ? ['--context', context] : [])];
}

export function clustersCommand(where: Where, ...args: string[]): string {
  return shellCommand(['kubedoh', 'clusters', ...args, ...whereFlags(where)]);
}

export function kubectlCommand(release: Release, ...args: string[]): string {
  return shellCommand(['kubectl', ...whereFlags(release), '-n', release.namespace, ...args]);
}
