import type { ClusterSummary } from '../api/admin.ts';
import { get, Refusal, session } from './api.ts';
import { clientsSection } from './clients.ts';
import { clustersSection } from './clusters.ts';
import { type Child, field, h, onSubmit, section } from './dom.ts';
import { namesSection } from './names.ts';
import { querySection } from './query.ts';

function page(navigation: Child[], ...content: Child[]): void {
  const title = h('h1', {}, h('img', { src: 'console/icon.svg', alt: '' }), 'kubedoh');
  document.body.replaceChildren(h('header', {}, title, h('nav', {}, ...navigation)), h('main', {}, ...content));
}

function signIn(error?: string): void {
  session.close();
  const token = h('input', { type: 'password', required: true, autocomplete: 'current-password', pattern: '[ -~]+' });
  const form = onSubmit(h('form', {}, field('Token', token, 'wide'), h('button', {}, 'Sign in')), () => {
    session.open(token.value.trim());
    void open();
  });
  const hint = h(
    'p',
    { className: 'note' },
    'Use an admin token, or make one that only reads: ',
    h('code', {}, 'kubedoh tokens create --role view'),
  );
  page(
    [],
    section(
      'sign-in',
      'Sign in',
      form,
      error && h('p', { className: 'error', role: 'alert' }, `Not signed in: ${error}.`),
      hint,
    ),
  );
  token.focus();
}

async function open(): Promise<void> {
  let clusters: ClusterSummary[] | undefined;
  let outage: string | undefined;
  try {
    clusters = await get<ClusterSummary[]>('/v1/clusters');
  } catch (error) {
    if (error instanceof Refusal && error.status < 500) return signIn(error.message);
    // Queries and names still work with the Registry down, and that is when they are wanted.
    outage = (error as Error).message;
  }
  const query = querySection(clusters ?? []);
  const sections = [
    clusters
      ? clustersSection(clusters)
      : section('clusters', 'Clusters', h('p', { className: 'error', role: 'alert' }, outage)),
    query.element,
    namesSection(clusters ?? [], query.ask),
    clientsSection(clusters ?? []),
  ];
  const links = sections.map(({ id, firstChild }) => h('a', { href: `#${id}` }, firstChild?.textContent));
  page([...links, h('button', { className: 'quiet', onclick: () => signIn() }, 'Sign out')], ...sections);
}

if (session.token()) void open();
else signIn();
