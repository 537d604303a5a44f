// A button with data-basket calls that function of the basket module, and shows its response.
document.addEventListener('click', async (event) => {
  const button = event.target.closest('[data-basket]');
  if (!button) return;

  const body = new URLSearchParams({ func: button.dataset.basket, id: button.dataset.id ?? '' });
  const response = await fetch('?mod=leaf_basket', { method: 'POST', body });
  const basket = document.getElementById('basket');
  basket.innerHTML = await response.text();
  document.getElementById('basket-count').textContent = basket.querySelector('[data-count]').dataset.count;
  basket.showPopover();
});
