import type { ClusterSummary, NamePage } from '../api/admin.ts';
import { get } from './api.ts';
import { clusterOptions } from './clusters.ts';
import { field, h, onSubmit, outlet, section, select, table } from './dom.ts';

const PAGE_SIZE = 20;
const TYPING_PAUSE_MS = 150;

export function namesSection(clusters: ClusterSummary[], explain: (name: string) => void): HTMLElement {
  const search = h('input', { type: 'search', placeholder: 'Service or namespace', spellcheck: false, maxLength: 253 });
  const cluster = select(clusterOptions(clusters, 'All'));
  const list = outlet();
  const previous = h('button', { className: 'quiet' }, 'Previous');
  const next = h('button', { className: 'quiet' }, 'Next');

  /** `cursors` holds where each page so far began. */
  function showPage(cursors: string[]): Promise<void> {
    return list.show(async () => {
      const filter = { search: search.value, cluster: cluster.value, limit: String(PAGE_SIZE) };
      let page: NamePage = { names: [], next: cursors.at(-1) ?? '' };
      // The Worker searches only so many clusters at a time.
      while (page.names.length === 0 && page.next !== null)
        page = await get<NamePage>('/v1/names', { ...filter, after: page.next });
      const { names, next: cursor } = page;
      Object.assign(previous, { disabled: cursors.length === 0, onclick: () => showPage(cursors.slice(0, -1)) });
      Object.assign(next, { disabled: cursor === null, onclick: () => showPage([...cursors, cursor ?? '']) });
      const rows = names.map(({ name, ...where }) => [
        h('button', { className: 'link', onclick: () => explain(name) }, name),
        where.cluster,
        where.namespace,
      ]);
      return [
        rows.length > 0
          ? table(['Name', 'Cluster', 'Namespace'], rows)
          : h('p', { role: 'status' }, 'No service matches.'),
      ];
    });
  }

  let timer: number | undefined;
  const form = onSubmit(h('form', {}, field('Search', search, 'wide'), field('In cluster', cluster)), () =>
    showPage([]),
  );
  form.addEventListener('input', () => {
    clearTimeout(timer);
    timer = window.setTimeout(() => showPage([]), TYPING_PAUSE_MS);
  });
  void showPage([]);
  return section('names', 'Names', form, list.element, h('div', { className: 'pager' }, previous, next));
}
