import type { ClientInfo, ClusterSummary } from '../api/admin.ts';
import { CLIENTS, type Client, clientSetup, TOKEN_PLACEHOLDER } from '../client-setups/index.ts';
import { BASE_URL, get } from './api.ts';
import { clusterOptions } from './clusters.ts';
import { field, h, onSubmit, outlet, section, select } from './dom.ts';

function copyButton(block: HTMLElement): HTMLElement {
  const button = h('button', { className: 'quiet' }, 'Copy');
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(block.textContent);
      button.textContent = 'Copied';
    } catch {
      // Browsers withhold the clipboard from plain HTTP.
      getSelection()?.selectAllChildren(block);
      button.textContent = 'Selected: copy it with the keyboard';
    }
  };
  return button;
}

export function clientsSection(clusters: ClusterSummary[]): HTMLElement {
  const client = select(CLIENTS.map((each) => [each, each]));
  const home = select(clusterOptions(clusters, 'None'));
  const token = h('input', { placeholder: 'Optional; it stays in this page', spellcheck: false, autocomplete: 'off' });
  const result = outlet();
  let info: ClientInfo | undefined;

  const update = (): Promise<void> =>
    result.show(async () => {
      info ??= await get<ClientInfo>('/v1/client-info');
      const { text, warnings } = clientSetup(client.value as Client, {
        info: { ...info, home: home.value || null },
        workerUrl: BASE_URL,
        cluster: home.value,
        token: token.value.trim() || (info.anonymousQueries ? undefined : TOKEN_PLACEHOLDER),
      });
      const block = h('pre', { tabIndex: 0 }, text);
      return [
        block,
        copyButton(block),
        h('ul', { className: 'note' }, ...warnings.map((warning) => h('li', {}, warning))),
      ];
    });
  const form = h(
    'form',
    { oninput: update },
    field('Client', client),
    field('Its home', home),
    field('Query token', token, 'wide'),
  );
  void update();
  return section('clients', 'Clients', onSubmit(form, update), result.element);
}
