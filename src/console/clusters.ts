import type { ClusterDetail, ClusterSummary } from '../api/admin.ts';
import { formatDuration } from '../base/duration.ts';
import { BASE_URL, get } from './api.ts';
import { badge, type Child, h, outlet, section } from './dom.ts';

const TONES = { active: 'good', stale: 'bad', drained: 'warn' } as const;

function warnings({ id, warningCount }: ClusterSummary): HTMLElement {
  const list = outlet();
  const details = h(
    'details',
    {},
    h('summary', {}, `${warningCount} warning${warningCount === 1 ? '' : 's'}`),
    list.element,
  );
  void list.show(async () => {
    const { warnings: all } = await get<ClusterDetail>(`/v1/clusters/${id}`);
    return [h('ul', {}, ...all.map(({ object, message }) => h('li', {}, h('strong', {}, object), `: ${message}`)))];
  });
  details.open = warningCount <= 3;
  return details;
}

function card(cluster: ClusterSummary): HTMLElement {
  const { id, state, lastContact, counts } = cluster;
  const facts: [string, Child][] = [
    ['Zones', cluster.zones.join(', ') || 'unknown'],
    ['Last contact', lastContact ? `${formatDuration(Date.now() - Date.parse(lastContact))} ago` : 'never'],
    ['Revision', cluster.revision],
    ['Domain', cluster.domains.join(', ')],
    ['Network', cluster.network],
    ['Services', `${counts.services ?? 0} (${counts.exports ?? 0} exported)`],
    ['Endpoints', counts.endpoints ?? 0],
    ['Pods', counts.pods ?? 0],
  ];
  return h(
    'article',
    { className: 'card', ariaLabel: `Cluster ${id}` },
    h('h4', {}, id, badge(state, TONES[state])),
    h('dl', {}, ...facts.flatMap(([name, value]) => [h('dt', {}, name), h('dd', {}, value)])),
    cluster.warningCount > 0 && warnings(cluster),
  );
}

function firstSteps(): Child[] {
  const commands = [
    `export KUBEDOH_URL=${BASE_URL}`,
    'kubedoh tokens create --role push --cluster east > east.token',
    'kubedoh export --cluster east --token-file east.token',
  ];
  return [
    h(
      'p',
      {},
      'No cluster has pushed yet. With an admin token in KUBEDOH_TOKEN, this adds the one in your kubeconfig:',
    ),
    h('pre', { tabIndex: 0 }, commands.join('\n')),
    h('p', {}, 'To keep it up to date, install the Helm chart in that cluster.'),
  ];
}

function byRegion(clusters: ClusterSummary[]): Child[] {
  if (clusters.length === 0) return firstSteps();
  const place = ({ region, zone }: ClusterSummary): string => `${region ?? '~'} ${zone}`;
  const regions = Map.groupBy(
    clusters.toSorted((a, b) => (place(a) < place(b) ? -1 : 1)),
    ({ region }) => region ?? 'No region',
  );
  const groups = [...regions].map(([region, members]) =>
    h('div', {}, h('h3', {}, region), h('div', { className: 'cards' }, ...members.map(card))),
  );
  return [h('div', { className: 'regions' }, ...groups)];
}

export function clustersSection(clusters: ClusterSummary[]): HTMLElement {
  const cards = outlet();
  void cards.show(async () => byRegion(clusters));
  const reload = (): Promise<void> => cards.show(async () => byRegion(await get<ClusterSummary[]>('/v1/clusters')));
  const refresh = h(
    'button',
    { className: 'quiet corner', onclick: clusters.length > 0 ? reload : () => location.reload() },
    'Refresh',
  );
  return section('clusters', 'Clusters', refresh, cards.element);
}

export function clusterOptions(clusters: ClusterSummary[], none: string): [string, string][] {
  return [['', none], ...clusters.map(({ id }): [string, string] => [id, id])];
}
