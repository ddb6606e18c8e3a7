import type { ClusterSummary } from '../api/admin.ts';
import type { Explanation, Step } from '../api/explanation.ts';
import { formatDuration } from '../base/duration.ts';
import { get } from './api.ts';
import { clusterOptions } from './clusters.ts';
import { badge, type Child, field, h, onSubmit, outlet, section, select, table } from './dom.ts';

const TYPES = ['A', 'AAAA', 'SRV', 'CNAME', 'PTR', 'TXT', 'SOA', 'HTTPS'];

type Ask = (name: string) => void;

const code = (text: string): HTMLElement => h('code', {}, text);

function stepItem(step: Step, ask: Ask): HTMLElement {
  const candidates = step.candidates.map(({ taken, cluster, addresses, reason }) => [
    badge(taken ? 'taken' : 'left out', taken ? 'good' : 'plain'),
    cluster,
    code(addresses.join(' ') || '-'),
    reason,
  ]);
  const near = step.nearNames.map((name) =>
    h('li', {}, h('button', { className: 'link', onclick: () => ask(name) }, name)),
  );
  return h(
    'li',
    {},
    code(step.name),
    h(
      'p',
      { className: 'note' },
      `Rule: ${step.rule}.`,
      step.cluster && ` Cluster ${step.cluster}, because ${step.clusterReason}.`,
    ),
    candidates.length > 0 && table(['Verdict', 'Cluster', 'Addresses', 'Reason'], candidates),
    step.cause && h('p', {}, `Cause: ${step.cause}`),
    near.length > 0 && h('div', {}, 'Near names:', h('ul', {}, ...near)),
  );
}

function draw({ status, answers, errors, home, steps, revisions }: Explanation, ask: Ask): Child[] {
  const age = (seconds: number | null): string => (seconds === null ? '-' : `${formatDuration(seconds * 1000)} ago`);
  const tone = status === 'NOERROR' ? 'good' : status === 'NXDOMAIN' ? 'warn' : 'bad';
  return [
    h(
      'p',
      { role: 'status' },
      badge(status, tone),
      ` Home cluster: ${home.cluster ?? 'none'}, because ${home.reason}.`,
    ),
    ...errors.map(({ code: number, text }) => h('p', { className: 'error' }, `Extended error ${number}: ${text}`)),
    answers.length > 0 &&
      table(
        ['Name', 'TTL', 'Type', 'Data'],
        answers.map(({ name, ttl, type, data }) => [code(name), ttl, type, code(data)]),
      ),
    h('h3', {}, 'Steps'),
    h('ol', { className: 'steps' }, ...steps.map((step) => stepItem(step, ask))),
    revisions.length > 0 &&
      table(
        ['Read from', 'Revision', 'Changed', 'Last contact', 'State'],
        revisions.map((each) => [
          each.source,
          each.revision,
          age(each.ageSeconds),
          age(each.lastContactSeconds),
          each.state ?? '-',
        ]),
      ),
  ];
}

export function querySection(clusters: ClusterSummary[]): { element: HTMLElement; ask: Ask } {
  const name = h('input', {
    required: true,
    placeholder: 'web.shop.svc.clusterset.local',
    spellcheck: false,
    autocapitalize: 'none',
  });
  const type = select(TYPES.map((each) => [each, each]));
  const home = select(clusterOptions(clusters, 'None'));
  const result = outlet();

  const ask: Ask = (text) => {
    name.value = text.trim();
    name.focus();
    void result.show(async () =>
      draw(await get<Explanation>('/v1/explain', { name: name.value, type: type.value, cluster: home.value }), ask),
    );
  };
  const form = h(
    'form',
    {},
    field('Name', name, 'wide'),
    field('Type', type),
    field('Home cluster', home),
    h('button', {}, 'Explain'),
  );
  return {
    element: section(
      'query',
      'Query',
      onSubmit(form, () => ask(name.value)),
      result.element,
    ),
    ask,
  };
}
