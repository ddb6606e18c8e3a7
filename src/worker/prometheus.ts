export const PROMETHEUS_TEXT = 'text/plain; version=0.0.4; charset=utf-8';

export type Sample = [labels: Record<string, string>, value: number];

export interface Metric {
  name: string;
  help: string;
  samples: Sample[];
}

function labelText(labels: Record<string, string>): string {
  const escaped = (value: string): string => value.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n');
  const pairs = Object.entries(labels).map(([name, value]) => `${name}="${escaped(value)}"`);
  return pairs.length > 0 ? `{${pairs.join(',')}}` : '';
}

/** Prometheus' text format, for workerd, where prom-client does not run. A name that ends in `_total` is a counter. */
export function prometheusText(metrics: Metric[]): string {
  const lines = metrics.flatMap(({ name, help, samples }) => [
    `# HELP ${name} ${help}`,
    `# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}`,
    ...samples.map(([labels, value]) => `${name}${labelText(labels)} ${value}`),
  ]);
  return `${lines.join('\n')}\n`;
}
