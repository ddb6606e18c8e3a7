// The ceiling: what workerd itself costs for each request.
const reply = new Uint8Array(80);
const respond = () => new Response(reply, { headers: { 'content-type': 'application/dns-message' } });

export default {
  fetch: (request) => (request.method === 'POST' ? request.arrayBuffer().then(respond) : respond()),
};
