import { spawnSync } from 'node:child_process';
import { Failure } from '../../base/errors.ts';
import type { Where } from '../../exporter/kube/connection.ts';
import type { ChartValues } from './values.ts';

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;

/** Says which Helm release is meant, and in which cluster. */
export interface Release extends Where {
  name: string;
  namespace: string;
}

/** The chart names its objects after the release, cut short so that a CronJob's name fits. */
export function objectName({ name }: Release, component: 'exporter' | 'proxy'): string {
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
  helm(release, ['upgrade', release.name, chart, '--install', '--create-namespace', '--reset-values'], values);
}

export function uninstall(release: Release): void {
  helm(release, ['uninstall', release.name]);
}
