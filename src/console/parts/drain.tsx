import type { VNode } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { DrainRequest } from '../../api/names.ts';
import { messageOf } from '../../base/errors.ts';
import { shortList } from '../../base/lists.ts';
import { call, Refusal } from '../api.ts';
import { useClientInfo } from '../session.ts';
import { refreshNow } from '../use-load.ts';
import { Form, SelectField, TextField } from './fields.tsx';
import { Failure, Loaded } from './loaded.tsx';
import { RehearsedDrain, useRehearsal } from './rehearsal.tsx';

const LENGTHS = [
  ['', 'Until it is undrained'],
  ['900', '15 minutes'],
  ['3600', '1 hour'],
  ['14400', '4 hours'],
  ['86400', '1 day'],
] as const;

interface DrainAction {
  verb: 'Drain' | 'Undrain';
  cluster: string;
  /** Without a name, the action is on the whole cluster. */
  name?: string;
}

function titleOf({ verb, cluster, name }: DrainAction): string {
  return name ? `${verb} ${name} in ${cluster}` : `${verb} cluster ${cluster}`;
}

function effectOf({ verb, cluster, name }: DrainAction): string {
  const names = name ? `${name}, and every other name that rests on it` : 'every shared name';
  if (verb === 'Undrain') return `This lets ${cluster} answer for ${names} wherever it is healthy.`;
  const failOpen = 'If no healthy cluster is left, a drained one may still answer.';
  return `This leaves ${cluster} out of the answers for ${names}. ${failOpen}`;
}

/** Carries the action out, and says how it ended. */
async function perform({ verb, cluster, name }: DrainAction, terms: DrainRequest): Promise<string> {
  const isDrain = verb === 'Drain';
  if (name === undefined) {
    await (isDrain ? call('drainCluster', { cluster, ...terms }) : call('undrainCluster', { cluster }));
    return `${verb}ed ${cluster}.`;
  }
  const outcome = isDrain ? call('drainName', { name, cluster, ...terms }) : call('undrainName', { name, cluster });
  const { changed, fault, hostnames, failingOpen, outOfReach } = await outcome;
  const sentences = [changed ? `${verb}ed ${name} in ${cluster}.` : 'Nothing changed.'];
  if (verb === 'Undrain' && fault) sentences.push(`It is still unhealthy there: ${fault}.`);
  if (hostnames.length > 0) sentences.push(`This covers the hostnames ${shortList(hostnames, 5)}.`);
  if (failingOpen.length > 0) {
    const lack = outOfReach.length > 0 ? 'Some clients can reach no healthy cluster' : 'No healthy cluster is left';
    sentences.push(`${lack} for ${shortList(failingOpen, 5)}, so an unhealthy one may answer.`);
  }
  return sentences.join(' ');
}

interface DialogProps {
  action: DrainAction;
  onCancel: () => void;
  onDone: (report: string) => void;
}

function DrainDialog({ action, onCancel, onDone }: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const [reason, setReason] = useState('');
  const [seconds, setSeconds] = useState('');
  const [isSending, setSending] = useState(false);
  const [failure, setFailure] = useState<string>();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const isDrain = action.verb === 'Drain';
  const rehearsal = useRehearsal(action.cluster, action.name, isDrain);
  // If the rehearsal fails the drain is still allowed, since it may be what ends an incident.
  const isWaiting = isDrain && !rehearsal.data && !rehearsal.error;

  async function submit(): Promise<void> {
    if (isSending || isWaiting) return;
    setSending(true);
    setFailure(undefined);
    try {
      const terms = isDrain
        ? { reason: reason.trim(), forSeconds: Number(seconds) || undefined, ifNotDrained: true }
        : {};
      onDone(await perform(action, terms));
    } catch (error) {
      const outcome =
        error instanceof Refusal && error.status < 500 ? 'Nothing changed' : 'The Worker did not confirm it';
      setFailure(`${outcome}: ${messageOf(error)}.`);
    }
    setSending(false);
    refreshNow();
  }

  return (
    // A request that has been sent cannot be called back, so the dialog stays until its answer has come.
    <dialog
      ref={dialog}
      aria-labelledby={titleId}
      onClose={() => (isSending ? dialog.current?.showModal() : onCancel())}
    >
      <h2 id={titleId}>{titleOf(action)}</h2>
      <p>{effectOf(action)}</p>
      {isDrain && (
        <Loaded load={rehearsal} what="what it would do">
          {(found) => found && <RehearsedDrain rehearsal={found} />}
        </Loaded>
      )}
      <Form onSubmit={submit}>
        {isDrain && <TextField label="Reason" required maxLength={200} value={reason} onChange={setReason} />}
        {isDrain && <SelectField label="How long" options={LENGTHS} value={seconds} onChange={setSeconds} />}
        <div class="buttons">
          <button type="submit" disabled={isWaiting}>
            {isSending ? 'Sending…' : action.verb}
          </button>
          <button type="button" class="quiet" disabled={isSending} onClick={() => dialog.current?.close()}>
            Cancel
          </button>
        </div>
      </Form>
      {failure && <Failure>{failure}</Failure>}
    </dialog>
  );
}

/** The report takes the focus, which brings it into sight. The button that was pressed may be another cluster's by now. */
function Report({ text }: { text: string }): VNode {
  const report = useRef<HTMLParagraphElement>(null);
  useLayoutEffect(() => report.current?.focus(), []);
  return (
    <p ref={report} class="notice plain report" role="status" tabIndex={-1}>
      {text}
    </p>
  );
}

export interface Drains {
  isAllowed: boolean;
  /** Draws the button for an action, if the token may carry it out. */
  button(action: DrainAction): VNode | false;
  /** The dialog, and then the report of what it did. A page draws this once. */
  outlet: VNode;
}

/** The page holds the action that was clicked, so that a refresh cannot turn an open dialog on another cluster. */
export function useDrains(): Drains {
  const isAllowed = ['operator', 'admin'].includes(useClientInfo().role);
  const [pending, setPending] = useState<DrainAction>();
  const [report, setReport] = useState('');
  const begin = (action: DrainAction): void => {
    setReport('');
    setPending(action);
  };
  const finish = (text: string): void => {
    setPending(undefined);
    setReport(text);
  };
  return {
    isAllowed,
    button: (action) =>
      isAllowed && (
        <button type="button" class="quiet" aria-label={titleOf(action)} onClick={() => begin(action)}>
          {action.name ? action.verb : `${action.verb} cluster`}
        </button>
      ),
    outlet: (
      <>
        {pending && <DrainDialog action={pending} onCancel={() => setPending(undefined)} onDone={finish} />}
        {report && <Report text={report} />}
      </>
    ),
  };
}
