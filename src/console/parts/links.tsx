import type { VNode } from 'preact';
import type { Paged } from '../../base/lists.ts';
import { isStaticRecord } from '../../fleet/stand-in.ts';
import { href } from '../address-bar.ts';

/** A narrow screen may break the name after a dot. The label keeps a screen reader from taking the breaks for spaces. */
function DnsNameLink({ name, to }: { name: string; to: string }): VNode {
  return (
    <a class="name" href={to} aria-label={name}>
      {name.split(/(?<=\.)/).map((label) => [label, <wbr />])}
    </a>
  );
}

export function ClusterLink({ id }: { id: string }): VNode {
  return isStaticRecord(id) ? <span>{id}</span> : <a href={href(`/clusters/${id}`)}>{id}</a>;
}

/** Leads to the page of a shared name: a hostname, a label or a shared service. */
export function NameLink({ name }: { name: string }): VNode {
  return <DnsNameLink name={name} to={href(`/names/${name}`)} />;
}

/** Leads to the answer for any name, as a client whose home is `cluster` would get it. */
export function QueryLink({ name, ...rest }: { name: string; cluster?: string; type?: string }): VNode {
  return <DnsNameLink name={name} to={href('/query', { name, ...rest })} />;
}

interface Props {
  paged: Paged<unknown>;
  /** Gives the address of a page. */
  addressOf: (page: number) => string;
}

/** Says which rows of how many are shown, and links to the pages on either side. */
export function PageLinks({ paged: { page, pageSize, total }, addressOf }: Props): VNode {
  const [first, last] = [(page - 1) * pageSize + 1, Math.min(page * pageSize, total)];
  const [from, to, all] = [first, last, total].map((count) => count.toLocaleString('en'));
  return (
    <div class="pager">
      <span class="note" role="status">{`${from} to ${to} of ${all}`}</span>
      {page > 1 && <a href={addressOf(page - 1)}>Previous</a>}
      {last < total && <a href={addressOf(page + 1)}>Next</a>}
    </div>
  );
}
