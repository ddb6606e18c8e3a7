// What a KV binding of bare workerd talks to. Warm queries never reach it.
const values = new Map();

export default {
  async fetch(request) {
    const key = new URL(request.url).pathname;
    if (key === '/') return Response.json({ keys: [], list_complete: true });
    if (request.method === 'PUT') values.set(key, await request.arrayBuffer());
    if (request.method === 'DELETE') values.delete(key);
    if (request.method !== 'GET') return new Response();
    return new Response(values.get(key), { status: values.has(key) ? 200 : 404 });
  },
};
